//! Reads LLVM's instrumentation text format: header flags, then one record per function.

use std::iter::Peekable;

use super::lines::{Line, decimal, lines};
use crate::error::Mistake;
use crate::text;

const TEMPORAL_TRACES: &str = "temporal_prof_traces";
#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "ir", "fe", "csir", "entry_first", "not_entry_first", "instrument_loop_entries", "single_byte_coverage",
    TEMPORAL_TRACES,
];
/// In place of a first counter, these mark a function that a sample profile calls hot or warm. It need not have run.
const PSEUDO_COUNTS: [u64; 2] = [u64::MAX, u64::MAX - 1];

pub struct Record<'a> {
    pub name: &'a str,
    pub line: usize,
    pub executed: bool,
}

pub fn records<'a>(file: &'a str, text: &'a str) -> Result<Vec<Record<'a>>, Mistake> {
    let mut reader = Reader {
        lines: lines(file, text).peekable(),
        last: Line {
            file,
            number: 1,
            text: "",
        },
    };
    reader.header()?;
    let mut records = Vec::new();
    while let Some(name) = reader.next_if(|_| true) {
        records.push(reader.record(name)?);
    }
    Ok(records)
}

struct Reader<'a, Lines: Iterator<Item = Line<'a>>> {
    lines: Peekable<Lines>,
    last: Line<'a>,
}

impl<'a, Lines: Iterator<Item = Line<'a>>> Reader<'a, Lines> {
    fn next_if(&mut self, wanted: impl FnOnce(&str) -> bool) -> Option<&'a str> {
        self.last = self.lines.next_if(|line| wanted(line.text.trim_start()))?;
        Some(self.last.text.trim_start())
    }

    fn expect<T>(
        &mut self,
        what: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, Mistake> {
        let Some(text) = self.next_if(|_| true) else {
            let mistake = self
                .last
                .mistake(format!("the profile ends here, where {what} should follow"));
            return Err(mistake.help("the file is truncated, or is no instrumentation profile"));
        };
        read(text).ok_or_else(|| self.unexpected(what))
    }

    fn unexpected(&self, what: &str) -> Mistake {
        self.last
            .mistake(format!("expected {what}"))
            .help("the file is damaged, or is no instrumentation profile")
    }

    fn header(&mut self) -> Result<(), Mistake> {
        while let Some(line) = self.next_if(|text| text.starts_with(':')) {
            let flag = line[1..].to_ascii_lowercase();
            if flag == TEMPORAL_TRACES {
                self.temporal_traces()?;
            } else if !FLAGS.contains(&&*flag) {
                return Err(self
                    .last
                    .mistake("unknown header flag")
                    .help(text::suggest(&flag, FLAGS)));
            }
        }
        Ok(())
    }

    fn temporal_traces(&mut self) -> Result<(), Mistake> {
        let traces = self.expect("the number of temporal traces", number)?;
        self.expect("the size of the trace stream", number)?;
        for _ in 0..traces {
            self.expect("a trace's weight", number)?;
            self.expect("a trace's functions", Some)?;
        }
        Ok(())
    }

    fn record(&mut self, name: &'a str) -> Result<Record<'a>, Mistake> {
        let line = self.last.number;
        if name.contains('\0') {
            return Err(self.unexpected("a function's name"));
        }
        self.expect("a function's hash", number)?;
        let counters = self.expect("a number of counters above 0", |text| {
            decimal(text).filter(|&count| count > 0)
        })?;
        let mut executed = false;
        for index in 0..counters {
            let count = self.expect("a counter", decimal)?;
            executed |= count > 0 && !(index == 0 && PSEUDO_COUNTS.contains(&count));
        }
        self.bitmap()?;
        self.value_profile()?;
        Ok(Record {
            name,
            line,
            executed,
        })
    }

    fn bitmap(&mut self) -> Result<(), Mistake> {
        let size = |text: &str| number(text.strip_prefix('$')?.trim_start());
        for _ in 0..self
            .next_if(|text| size(text).is_some())
            .and_then(size)
            .unwrap_or(0)
        {
            self.expect("a bitmap byte", |text| u8::try_from(number(text)?).ok())?;
        }
        Ok(())
    }

    /// No function is named by a number, so one here starts a value profile.
    fn value_profile(&mut self) -> Result<(), Mistake> {
        let Some(kinds) = self
            .next_if(|text| decimal(text).is_some())
            .and_then(decimal)
        else {
            return Ok(());
        };
        if kinds == 0 {
            return Err(self.unexpected("a function's name, or a number of value kinds above 0"));
        }
        for _ in 0..kinds {
            self.expect("a value kind", decimal)?;
            for _ in 0..self.expect("the number of value sites", decimal)? {
                for _ in 0..self.expect("the number of a site's values", decimal)? {
                    self.expect("`VALUE:COUNT`", |text| decimal(text.rsplit_once(':')?.1))?;
                }
            }
        }
        Ok(())
    }
}

/// Decimal or hexadecimal.
fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => decimal(text),
    }
}
