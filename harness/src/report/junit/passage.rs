//! Texts that keep within their room, and say so where they leave something out.

const CUT_NOTE: &str = "… the rest is in report.json\n";

/// Lines that are added until one does not fit. None is cut, since half a command would mislead.
pub struct Passage {
    text: String,
    free_bytes: usize,
    is_cut: bool,
}

impl Passage {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            text: String::new(),
            free_bytes: max_bytes,
            is_cut: false,
        }
    }

    /// Adds whole lines, if they and all before them fit.
    pub fn add(&mut self, lines: &str) {
        self.is_cut |= lines.len() > self.free_bytes;
        if !self.is_cut {
            self.free_bytes -= lines.len();
            self.text += lines;
        }
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Adds lines whose room has been found elsewhere.
    pub fn add_beyond_room(&mut self, lines: &str) {
        self.text += lines;
    }

    pub fn finish(mut self) -> String {
        if self.is_cut {
            self.text += CUT_NOTE;
        }
        self.text
    }
}

/// The start and the end of a test's output, in about `max_bytes`.
pub fn ends_of(output: &str, max_bytes: usize) -> String {
    if output.len() <= max_bytes {
        return output.into();
    }
    let start = &output[..output.floor_char_boundary(max_bytes / 2)];
    let end = &output[output.ceil_char_boundary(output.len() - max_bytes / 2)..];
    format!("{start}\n{CUT_NOTE}{end}")
}
