//! Finds the stacks that hold more after each attach cycle.
//!
//! One bug need not have one stack. So the stacks that do not grow by themselves are put together
//! in ever wider ways, and looked at again.

mod trend;

use indexmap::IndexMap;

use super::{Excusal, Modules, View, allocator_length};
use crate::finding::{Block, Curve, Frame, Reporter, above_host};

/// One stack, or several that stand for one bug, through all the cycles.
#[derive(Clone, Debug)]
pub struct Track {
    /// Of several stacks, this is the one that holds the most in the end.
    pub block: Block,
    pub curve: Curve,
    pub excusal: Option<Excusal>,
}

impl Track {
    pub fn is_of_handles(&self) -> bool {
        self.block.reporter == Reporter::Handles
    }
}

/// What stacks must have in common to be taken together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    /// Below an injected call lies whatever the thread was doing, which may differ each time.
    Callers,
    /// Once the fast unwinder has lost its way, the frames that it makes up may differ each time.
    TrustedCallers,
    /// A block that swells belongs to the stack that last enlarged it, which may be any of several.
    AllocatorsCaller,
}

/// The tracks that keep growing. All their curves must be equally long.
pub fn growing(tracks: Vec<Track>, modules: &impl Modules) -> Vec<Track> {
    let mut growing = Vec::new();
    let mut rest = tracks;
    for likeness in [
        Likeness::Callers,
        Likeness::TrustedCallers,
        Likeness::AllocatorsCaller,
    ] {
        for group in groups(std::mem::take(&mut rest), likeness, modules) {
            let curve = sum(&group);
            // Many things go through one helper, so more blocks there need not be one bug.
            let is_one_bug = likeness != Likeness::AllocatorsCaller
                || curve.objects.last() <= curve.objects.first();
            if !is_one_bug || !trend::keeps_growing(&curve) {
                rest.extend(group);
                continue;
            }
            let members = group.into_iter();
            let largest = members.max_by_key(|track| track.curve.amounts().last().copied());
            growing.extend(largest.map(|track| Track { curve, ..track }));
        }
    }
    growing
}

fn groups(tracks: Vec<Track>, likeness: Likeness, modules: &impl Modules) -> Vec<Vec<Track>> {
    let mut groups: IndexMap<_, Vec<Track>> = IndexMap::new();
    for track in tracks {
        let frames = frames_in_common(&track, likeness, modules).to_vec();
        let what = track.block.message.clone();
        let rule = track.excusal.map(|excusal| excusal.rule);
        let key = (frames, what, rule);
        groups.entry(key).or_default().push(track);
    }
    groups.into_values().collect()
}

fn frames_in_common<'a>(
    track: &'a Track,
    likeness: Likeness,
    modules: &impl Modules,
) -> &'a [Frame] {
    let frames = above_host(track.block.frames());
    let view = View::of(frames, modules);
    match likeness {
        _ if track.is_of_handles() => frames,
        Likeness::Callers => view.possible_callers(),
        Likeness::TrustedCallers => view.frames(),
        Likeness::AllocatorsCaller => {
            let callers = &frames[allocator_length(frames)..];
            &callers[..allocator_length(callers)]
        }
    }
}

fn sum(tracks: &[Track]) -> Curve {
    let mut sum = Curve::default();
    for Track { curve, .. } in tracks {
        for (index, (&bytes, &objects)) in curve.bytes.iter().zip(&curve.objects).enumerate() {
            sum.add(index, bytes, objects);
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{DIRECT_LEAK, Stack};

    /// A mock, in which only the function `bare` lacks a frame pointer.
    struct MockModules;

    impl Modules for MockModules {
        fn is_under_test(&self, _: &str) -> bool {
            true
        }

        fn shows_caller(&self, frame: &Frame) -> bool {
            frame.function != "bare"
        }
    }

    /// The stack holds one block whenever it holds any bytes.
    fn track(callers: &str, bytes: [u64; 4]) -> Track {
        let mut stack = Stack::default();
        for function in ["malloc"].into_iter().chain(callers.split(' ')) {
            stack.frames.push(Frame {
                function: function.into(),
                module: format!("/{function}"),
                ..Frame::default()
            });
        }
        let mut block = Block::new(Reporter::Lsan, DIRECT_LEAK, "");
        block.stacks.push(stack);
        let curve = Curve {
            bytes: bytes.to_vec(),
            objects: bytes.map(|bytes| bytes.min(1)).to_vec(),
            ..Curve::default()
        };
        Track {
            block,
            curve,
            excusal: None,
        }
    }

    fn rates(tracks: Vec<Track>) -> Vec<u64> {
        let growing = growing(tracks, &MockModules).into_iter();
        growing.map(|track| track.curve.bytes_per_cycle()).collect()
    }

    /// Each cycle after the first leaves one block, under another outermost frame.
    fn one_stack_for_each_cycle(inner: &str) -> Vec<Track> {
        vec![
            track(&format!("{inner} a"), [0, 7, 7, 7]),
            track(&format!("{inner} b"), [0, 0, 7, 7]),
            track(&format!("{inner} c"), [0, 0, 0, 7]),
        ]
    }

    #[test]
    fn frames_that_cannot_be_trusted_do_not_split_a_stack() {
        assert_eq!(rates(one_stack_for_each_cycle("bare")), [7]);
        let injected = "hook rocprofiler_register_attach _start";
        assert_eq!(rates(one_stack_for_each_cycle(injected)), [7]);
    }

    #[test]
    fn caches_that_share_a_helper_are_each_filled_once() {
        assert_eq!(rates(one_stack_for_each_cycle("xmalloc")), [0; 0]);
    }

    #[test]
    fn a_block_is_followed_from_one_caller_to_the_next() {
        let tracks = vec![
            track("append a", [10, 0, 30, 0]),
            track("append b", [0, 20, 0, 40]),
        ];
        assert_eq!(rates(tracks), [10]);
    }

    #[test]
    fn stacks_that_grow_by_themselves_stay_apart() {
        let tracks = vec![track("bare a", [1, 2, 3, 4]), track("bare b", [2, 4, 6, 8])];
        assert_eq!(rates(tracks), [1, 2]);
    }
}
