//! What one stack held after each attach cycle.

use serde::{Deserialize, Serialize};

/// The kind of a finding whose stack holds more after each attach cycle.
pub const GROWTH: &str = "growth";

/// The live blocks or handles of one stack. Both lists begin with the end of the first cycle.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Curve {
    /// The test that measured it.
    pub test: String,
    pub bytes: Vec<u64>,
    pub objects: Vec<u64>,
}

impl Curve {
    /// Counts more for the cycle at `index`, and none for earlier ones that are not there yet.
    pub fn add(&mut self, index: usize, bytes: u64, objects: u64) {
        if self.bytes.len() <= index {
            self.set_cycles(index + 1);
        }
        self.bytes[index] = self.bytes[index].saturating_add(bytes);
        self.objects[index] = self.objects[index].saturating_add(objects);
    }

    pub fn set_cycles(&mut self, cycles: usize) {
        self.bytes.resize(cycles, 0);
        self.objects.resize(cycles, 0);
    }

    /// False for handles such as streams, of which only the number is known.
    pub fn has_sizes(&self) -> bool {
        self.bytes.iter().any(|&bytes| bytes > 0)
    }

    /// The bytes or, where there are no sizes, the number of objects.
    pub fn amounts(&self) -> &[u64] {
        if self.has_sizes() {
            &self.bytes
        } else {
            &self.objects
        }
    }

    pub fn bytes_per_cycle(&self) -> u64 {
        gain_per_cycle(&self.bytes)
    }

    pub fn objects_per_cycle(&self) -> u64 {
        gain_per_cycle(&self.objects)
    }
}

/// It is rounded up, so that any gain is over a limit of 0.
fn gain_per_cycle(amounts: &[u64]) -> u64 {
    match amounts {
        [first, .., last] => last
            .saturating_sub(*first)
            .div_ceil(amounts.len() as u64 - 1),
        _ => 0,
    }
}
