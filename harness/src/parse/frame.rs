//! Frame lines, in the runtimes' own formats and in the one that harness asks for.

use super::search::Search;
use crate::finding::Frame;

/// Tabs keep function, file and module apart whatever they contain, and the log stays readable.
pub const STACK_TRACE_FORMAT: &str = "    #%n %p in %f\t%s:%l:%c\t(%m+%o)";

pub struct FrameLine<'a> {
    pub prefix: &'a str,
    pub number: u32,
    rest: &'a str,
}

impl<'a> FrameLine<'a> {
    /// Finds `#N 0xPC …`, or TSan's `#N … (module+0x…)`, behind any prefix.
    pub fn find(line: &'a str) -> Option<Self> {
        let mut without_pc = None;
        for at in memchr::memchr_iter(b'#', line.as_bytes()) {
            let after = &line[at + 1..];
            let digits = after.bytes().take_while(u8::is_ascii_digit).count();
            let (Ok(number), Some(rest)) = (
                after[..digits].parse(),
                after[digits..].strip_prefix([' ', '\t']),
            ) else {
                continue;
            };
            let (prefix, rest) = (&line[..at], rest.trim_start());
            if let Some(pc) = rest.strip_prefix("0x") {
                return Some(Self {
                    prefix,
                    number,
                    rest: pc.trim_start_matches(|c: char| c.is_ascii_hexdigit()),
                });
            }
            without_pc = Some(Self {
                prefix,
                number,
                rest,
            });
        }
        without_pc.filter(|line| {
            line.rest.starts_with("<unavailable>")
                || (line.rest.ends_with(')') && line.rest.contains("0x"))
        })
    }

    /// For a line whose end is missing, which is where TSan's frames show what they are.
    pub fn may_begin(start: &str) -> bool {
        let is_numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
        FrameLine::find(start).is_some() || start.split("  #").skip(1).any(is_numbered)
    }

    pub fn parse(&self) -> Frame {
        describe(self.rest)
    }
}

/// A device stack's further frames have no number.
pub fn inlined_by(line: &str) -> Option<(&str, Frame)> {
    let (prefix, rest) = line.around_first("(inlined by) ")?;
    Some((prefix, describe(&format!("in {rest}"))))
}

/// Parses `in FUNCTION FILE:LINE:COLUMN (MODULE+0xOFFSET)`, any part of which may be missing.
pub fn describe(text: &str) -> Frame {
    let text = text.trim();
    let text = text
        .around_last(" (BuildId: ")
        .map_or(text, |(before, _)| before.trim_end());
    let (text, named) = match text.strip_prefix("in") {
        Some(rest) if rest.is_empty() || rest.starts_with([' ', '\t']) => {
            (rest.trim_start_matches(' '), true)
        }
        _ => (text, false),
    };
    let (text, module, offset) = split_module(text);
    let (function, source) = match text.split_once('\t').or_else(|| text.around_last(" at ")) {
        Some(parts) => parts,
        None => split_source(text, named),
    };
    let mut frame = position(source.trim());
    frame.function = known(function.trim()).into();
    frame.module = known(module).into();
    frame.offset = if frame.module.is_empty() { 0 } else { offset };
    frame
}

/// Parses `FILE:LINE:COLUMN`.
pub fn position(text: &str) -> Frame {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        let (rest, digits) = text.rsplit_once(':')?;
        Some((rest, digits.parse().ok()?))
    }
    let (file, line, column) = match split_number(text) {
        Some((rest, last)) => {
            split_number(rest).map_or((rest, last, 0), |(file, line)| (file, line, last))
        }
        None => (text, 0, 0),
    };
    Frame {
        file: known(file).into(),
        line,
        column,
        ..Frame::default()
    }
}

fn known(text: &str) -> &str {
    if matches!(
        text,
        "<null>" | "??" | "<unknown module>" | "<unavailable>" | "<unknown>" | "..."
    ) {
        ""
    } else {
        text
    }
}

fn split_module(text: &str) -> (&str, &str, u64) {
    if let Some(rest) = text.strip_suffix("(<unknown module>)") {
        return (rest.trim_end(), "", 0);
    }
    let split = || {
        let (rest, offset) = text.strip_suffix(')')?.around_last("+0x")?;
        let offset = u64::from_str_radix(offset, 16).ok()?;
        // A path may hold parentheses, but only its start follows a tab or begins with a slash.
        let last = |word| rest.around_last(word).map(|(before, _)| before.len());
        let open = last("\t(")
            .map(|at| at + 1)
            .or_else(|| last("(/"))
            .or_else(|| last("("))?;
        Some((rest[..open].trim_end(), &rest[open + 1..], offset))
    };
    split().unwrap_or((text, "", 0))
}

/// In the runtimes' own format only a blank parts the function from the file, and both may hold blanks.
fn split_source(text: &str, named: bool) -> (&str, &str) {
    let last_word = text.rfind(' ').map_or(0, |at| at + 1);
    let word = &text[last_word..];
    let has_line = word
        .rsplit_once(':')
        .is_some_and(|(_, digits)| digits.parse::<u32>().is_ok());
    let is_file = word.contains(['/', '.']) && !word.contains([')', '>', ']']) && last_word > 0;
    if !(has_line || is_file || word == "<null>") || (last_word == 0 && named && !has_line) {
        return (text, "");
    }
    let absolute = text
        .around_first(" /")
        .map(|(before, _)| before.len() + 1)
        .filter(|&at| !text[at + 1..].starts_with([' ', '=']));
    text.split_at(absolute.unwrap_or(last_word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "    #1 0x55 in f(int, char) const /a b/x.cpp:12:3",
        "f(int, char) const",
        "/a b/x.cpp",
        12,
        ""
    )]
    #[case(
        "#0 0x55 in malloc (/o/app+0x4c) (BuildId: 12ab)",
        "malloc",
        "",
        0,
        "/o/app"
    )]
    #[case(
        "#0 0x55 in operator new(unsigned long) (/o (2)/app+0x4c)",
        "operator new(unsigned long)",
        "",
        0,
        "/o (2)/app"
    )]
    #[case("#2 0x7f  (/lib/libc.so.6+0x18e5a0)", "", "", 0, "/lib/libc.so.6")]
    #[case("#0 0x0  (<unknown module>)", "", "", 0, "")]
    #[case("#0 0x52 in", "", "", 0, "")]
    #[case("#3 0x52 in grow.part.0 x.c:7", "grow.part.0", "x.c", 7, "")]
    #[case(
        "  #0 0x7b in kernel(int*) at /s/k.hip:69:8",
        "kernel(int*)",
        "/s/k.hip",
        69,
        ""
    )]
    #[case("#0 0xfc in ?? at ??:0:0", "", "", 0, "")]
    #[case(
        "#12 1.5     #0 close <null> (libtsan.so.0+0x2f447)",
        "close",
        "",
        0,
        "libtsan.so.0"
    )]
    #[case("#1 index /s/a.c:8 (app+0x126c)", "index", "/s/a.c", 8, "app")]
    #[case(
        "#1 0x5 in f(int)\tsrc dir/a at b.c:8:0\t(/o (x)/app+0x12)",
        "f(int)",
        "src dir/a at b.c",
        8,
        "/o (x)/app"
    )]
    #[case("#1 0x5 in <null>\t<null>:0:0\t(<null>+0x0)", "", "", 0, "")]
    fn frames_parse(
        #[case] line: &str,
        #[case] function: &str,
        #[case] file: &str,
        #[case] number: u32,
        #[case] module: &str,
    ) {
        let frame = FrameLine::find(line).unwrap().parse();
        assert_eq!(
            (&*frame.function, &*frame.file, frame.line, &*frame.module),
            (function, file, number, module)
        );
    }

    #[test]
    fn numbered_prose_is_no_frame() {
        assert!(FrameLine::find("Test #1 passed (0.2 s)").is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_frame_in_our_format_is_read_back(
            function in "[a-z][a-z:<>(), *&#é]{0,8}[a-z)]",
            (file, module) in ("/[a-z :()+é]{0,8}\\.c", "/[a-z ()+é]{0,8}"),
            (number, line, column, offset) in any::<(u32, u32, u32, u64)>(),
            prefix in "([0-9]: |#12 1\\.5 )?",
        ) {
            let written = format!("{prefix}    #{number} 0x55 in {function}\t{file}:{line}:{column}\t({module}+{offset:#x})");
            let found = FrameLine::find(&written).unwrap();
            prop_assert_eq!((found.number, found.parse()), (number, Frame { function, file, line, column, module, offset }));
        }
    }
}
