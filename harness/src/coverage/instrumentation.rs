//! Reads LLVM's instrumentation text format.
//!
//! A profile starts with flags such as `:ir`. Then each function has a record, with one value on
//! each line: its name, its hash, the number of its counters, and the counters. A bitmap and a
//! value profile may follow. Only the counters matter here, but all of it is checked, so that a
//! damaged file is not mistaken for a smaller one.

use std::iter::Peekable;

use super::lines::{Line, decimal, meaningful_lines};
use crate::error::Mistake;
use crate::text;

/// This flag is followed by lines of its own.
const TEMPORAL_TRACES: &str = "temporal_prof_traces";
const FLAGS: &[&str] = &[
    "ir",
    "fe",
    "csir",
    "entry_first",
    "not_entry_first",
    "instrument_loop_entries",
    "single_byte_coverage",
    TEMPORAL_TRACES,
];
/// In place of a first counter, these mark a function that a sample profile calls hot or warm.
/// That function need not have run.
const PSEUDO_COUNTS: [u64; 2] = [u64::MAX, u64::MAX - 1];

/// What a profile says about one function.
pub struct Record<'a> {
    pub name: &'a str,
    /// The number of the record's first line.
    pub line: usize,
    pub executed: bool,
}

/// Reads all the records in `text`. `file` names the text in a mistake.
pub fn records<'a>(file: &'a str, text: &'a str) -> Result<Vec<Record<'a>>, Mistake> {
    let mut reader = Reader {
        lines: meaningful_lines(file, text).peekable(),
        current: Line {
            file,
            number: 1,
            text: "",
        },
    };
    reader.skip_header()?;
    let mut records = Vec::new();
    while let Some(name) = reader.next_line() {
        records.push(reader.read_record(name)?);
    }
    Ok(records)
}

struct Reader<'a, Lines: Iterator<Item = Line<'a>>> {
    lines: Peekable<Lines>,
    /// The line that was taken last, which is where a mistake points.
    current: Line<'a>,
}

impl<'a, Lines: Iterator<Item = Line<'a>>> Reader<'a, Lines> {
    fn skip_header(&mut self) -> Result<(), Mistake> {
        while let Some(written) = self.optional(|line| line.strip_prefix(':')) {
            let flag = written.to_ascii_lowercase();
            if !FLAGS.contains(&flag.as_str()) {
                let mistake = self.current.mistake("unknown header flag");
                return Err(mistake.help(text::suggest(&flag, FLAGS)));
            }
            if flag == TEMPORAL_TRACES {
                self.skip_temporal_traces()?;
            }
        }
        Ok(())
    }

    fn skip_temporal_traces(&mut self) -> Result<(), Mistake> {
        let trace_count = self.required("the number of temporal traces", decimal_or_hex)?;
        self.required("the size of the trace stream", decimal_or_hex)?;
        for _ in 0..trace_count {
            self.required("a trace's weight", decimal_or_hex)?;
            self.required("a trace's functions", Some)?;
        }
        Ok(())
    }

    /// Reads the rest of the record whose first line, `name`, has just been taken.
    fn read_record(&mut self, name: &'a str) -> Result<Record<'a>, Mistake> {
        let line = self.current.number;
        if name.contains('\0') {
            return Err(self.expected("a function's name"));
        }
        self.required("a function's hash", decimal_or_hex)?;
        let counter_count = self.required("a number of counters above 0", positive_decimal)?;
        let mut executed = false;
        for index in 0..counter_count {
            let counter = self.required("a counter", decimal)?;
            let is_pseudo_count = index == 0 && PSEUDO_COUNTS.contains(&counter);
            if counter > 0 && !is_pseudo_count {
                executed = true;
            }
        }
        self.skip_bitmap()?;
        self.skip_value_profile()?;
        Ok(Record {
            name,
            line,
            executed,
        })
    }

    fn skip_bitmap(&mut self) -> Result<(), Mistake> {
        let Some(size) = self.optional(bitmap_size) else {
            return Ok(());
        };
        for _ in 0..size {
            self.required("a bitmap byte", bitmap_byte)?;
        }
        Ok(())
    }

    fn skip_value_profile(&mut self) -> Result<(), Mistake> {
        // No function is named by a number, so a number here starts a value profile.
        let Some(kind_count) = self.optional(decimal) else {
            return Ok(());
        };
        if kind_count == 0 {
            return Err(self.expected("a function's name, or a number of value kinds above 0"));
        }
        for _ in 0..kind_count {
            self.required("a value kind", decimal)?;
            let site_count = self.required("the number of value sites", decimal)?;
            for _ in 0..site_count {
                self.skip_value_site()?;
            }
        }
        Ok(())
    }

    fn skip_value_site(&mut self) -> Result<(), Mistake> {
        let value_count = self.required("the number of a site's values", decimal)?;
        for _ in 0..value_count {
            self.required("`VALUE:COUNT`", count_of_value)?;
        }
        Ok(())
    }

    fn next_line(&mut self) -> Option<&'a str> {
        self.current = self.lines.next()?;
        Some(self.current.content())
    }

    /// Takes the next line only if `parse` accepts it.
    fn optional<T>(&mut self, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = parse(self.lines.peek()?.content())?;
        self.next_line();
        Some(value)
    }

    /// Takes the next line, which `parse` must accept. `what` describes that line to the user.
    fn required<T>(
        &mut self,
        what: &str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, Mistake> {
        let Some(line) = self.next_line() else {
            let message = format!("the profile ends here, where {what} should follow");
            let mistake = self.current.mistake(message);
            return Err(mistake.help("the file is truncated, or is no instrumentation profile"));
        };
        parse(line).ok_or_else(|| self.expected(what))
    }

    /// Says that the current line should have been `what`.
    fn expected(&self, what: &str) -> Mistake {
        self.current
            .mistake(format!("expected {what}"))
            .help("the file is damaged, or is no instrumentation profile")
    }
}

fn decimal_or_hex(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => decimal(text),
    }
}

fn positive_decimal(text: &str) -> Option<u64> {
    decimal(text).filter(|&number| number > 0)
}

/// Reads `$SIZE`.
fn bitmap_size(text: &str) -> Option<u64> {
    decimal_or_hex(text.strip_prefix('$')?.trim_start())
}

fn bitmap_byte(text: &str) -> Option<u8> {
    u8::try_from(decimal_or_hex(text)?).ok()
}

/// Reads `VALUE:COUNT`.
fn count_of_value(text: &str) -> Option<u64> {
    let (_value, count) = text.rsplit_once(':')?;
    decimal(count)
}
