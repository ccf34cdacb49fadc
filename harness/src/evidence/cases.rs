//! Adds what a live run knows, and a log alone does not, about the cases in which reports came.

use std::collections::HashMap;
use std::fs;

use super::{Evidence, case_source};
use crate::finding::{Frame, frames_of_cases};
use crate::text;

/// A larger source file is not searched.
const MAX_SOURCE_BYTES: u64 = 4 << 20;
/// No more places than this are looked up for one test.
const MAX_LOOKUPS: usize = 500;

impl Evidence {
    /// Call this once the sightings are final.
    pub fn trace_cases(&mut self) {
        self.blame_unfinished_case();
        let mut frames: HashMap<String, &Frame> = HashMap::new();
        for sighting in self.sightings.iter() {
            for frame in frames_of_cases(&sighting.block) {
                if frames.len() < MAX_LOOKUPS {
                    frames.insert(frame.place(), frame);
                }
            }
        }
        for frame in frames.into_values() {
            if let Some(source) = source_of(frame)
                && let Some(name) = case_source::case_around(&source, frame.line)
            {
                self.cases.declare(frame, name);
            }
        }
    }

    /// The runtimes write to files of their own, so the output shows the time of only one report:
    /// that which ended the only process that did not end in order, in the middle of a case.
    fn blame_unfinished_case(&mut self) {
        let Some(name) = self.cases.only_unfinished() else {
            return;
        };
        let mut cut_off = self
            .images
            .iter()
            .filter(|image| image.died || !(image.ended || image.is_utility));
        let (Some(image), None) = (cut_off.next(), cut_off.next()) else {
            return;
        };
        if !image.died || self.was_cut_short() {
            return;
        }
        if let Some(fatal) = self.last_error_of(image) {
            let mut fatal = fatal.clone();
            fatal.block.running_case = Some(name.into());
            self.sightings.put(fatal);
        }
    }
}

/// The text of a frame's source file, unless that was changed after its module was built.
fn source_of(frame: &Frame) -> Option<String> {
    let source = fs::metadata(&frame.file).ok()?;
    let built = fs::metadata(&frame.module).ok()?.modified().ok()?;
    if !source.is_file() || source.len() > MAX_SOURCE_BYTES || source.modified().ok()? > built {
        return None;
    }
    Some(text::decode_owned(fs::read(&frame.file).ok()?))
}
