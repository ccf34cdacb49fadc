//! Follows which gtest case each writer of a log is running.

use super::prefix::Writer;
use crate::text;

const START: &str = "[ RUN      ] ";
const ENDS: [&str; 3] = ["[       OK ] ", "[  FAILED  ] ", "[  SKIPPED ] "];
/// With more cases than this open at once, the oldest is taken to have died.
const MAX_RUNNING: usize = 256;
const MAX_NAME_CHARACTERS: usize = 300;

/// The cases that have started and not ended.
#[derive(Default)]
pub struct RunningCases(Vec<(Writer, String)>);

impl RunningCases {
    /// Takes any line, and returns the name of the case that it starts.
    pub fn read(&mut self, line: &str) -> Option<String> {
        if let Some((prefix, rest)) = line.split_once(START) {
            let name = name_in(rest)?;
            if self.0.len() == MAX_RUNNING {
                self.0.remove(0);
            }
            self.0.push((Writer::of(prefix), name.clone()));
            return Some(name);
        }
        if self.0.is_empty() {
            return None;
        }
        let (prefix, rest) = ENDS.iter().find_map(|mark| line.split_once(mark))?;
        let (writer, name) = (Writer::of(prefix), name_in(rest)?);
        // A case whose output lacks its last line feed leaves some of that before the mark.
        let mut cases = self.0.iter();
        let index = cases.position(|(own, case)| *case == name && own.overlaps(&writer))?;
        self.0.remove(index);
        None
    }

    /// The case that `writer` is running. Two at once are processes that share one output.
    pub fn of(&self, writer: &Writer) -> Option<String> {
        let mut cases = self.0.iter().filter(|(own, _)| own == writer);
        match (cases.next(), cases.next()) {
            (Some((_, name)), None) => Some(name.clone()),
            _ => None,
        }
    }

    /// Forgets the case of a writer whose runtime has ended its process.
    pub fn abort(&mut self, writer: &Writer) {
        self.0.retain(|(own, _)| own != writer);
    }

    pub fn take_unfinished(&mut self) -> Vec<String> {
        self.0.drain(..).map(|(_, name)| name).collect()
    }
}

fn name_in(words: &str) -> Option<String> {
    let name = words.split([' ', ',']).next()?;
    name.contains('.')
        .then(|| text::one_line(name, MAX_NAME_CHARACTERS))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use crate::parse::{self, Item, Source};

    const ERROR: &str = "a.c:1:2: runtime error: division by zero\n";
    const LEAK: &str =
        "Direct leak of 1 byte(s) in 1 object(s) allocated from:\n    #0 0x1 in f a.c:1\n";

    #[rstest]
    #[case("\x1b[0;32m[ RUN      ] \x1b[mA.a\r\n", ERROR, Some("A.a"))]
    #[case("[ RUN      ] A.a\nx[       OK ] A.a (0 ms)\n", ERROR, None)]
    #[case(
        "[ RUN      ] A.a/0\n[  FAILED  ] A.a/0, where 1\n[ RUN      ] A.b\n",
        ERROR,
        Some("A.b")
    )]
    #[case("[ RUN      ] A.a\n[ RUN      ] B.b\n", ERROR, None)]
    #[case("1: [ RUN      ] A.a\n2: [ RUN      ] B.b\n1: ", ERROR, Some("A.a"))]
    #[case("[ RUN      ] A.a\n==1==ABORTING\n", ERROR, None)]
    #[case("[ RUN      ] A.a\n", LEAK, None)]
    fn an_error_has_the_case_that_its_writer_was_running(
        #[case] before: &str,
        #[case] report: &str,
        #[case] expected: Option<&str>,
    ) {
        let mut cases = Vec::new();
        let log = format!("{before}{report}");
        let parsed = parse::parse_from(Source::Saved, log.as_bytes(), |item| {
            if let Item::Block(block) = item {
                cases.push(block.running_case);
            }
        });
        parsed.unwrap();
        assert_eq!(cases, [expected.map(String::from)]);
    }
}
