//! Reads the lines of a stack, in the runtimes' own formats and in the one that harness asks for.

use super::search::Search;
use crate::finding::Frame;

/// The `stack_trace_format` that harness gives the runtimes. Its tabs keep function, file and
/// module apart whatever they contain, and the log stays readable.
pub const STACK_TRACE_FORMAT: &str = "    #%n %p in %f\t%s:%l:%c\t(%m+%o)";

/// Addresses are random, so a processor cannot predict a choice between digits and letters.
const IS_HEX_DIGIT: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = (byte as u8).is_ascii_hexdigit();
        byte += 1;
    }
    table
};

/// A line that holds a numbered frame.
pub struct FrameLine<'a> {
    /// The text before the frame, which names the line's writer.
    pub prefix: &'a str,
    pub number: u32,
    /// What follows the number and the program counter, for [`parse_description`].
    pub description: &'a str,
}

impl<'a> FrameLine<'a> {
    /// Finds `#N 0xPC …`, or TSan's `#N … (module+0x…)`, behind any prefix.
    pub fn find(line: &'a str) -> Option<Self> {
        // A prefix may hold a `#N` too, so without a program counter the last one counts.
        let mut last_without_pc = None;
        for index in memchr::memchr_iter(b'#', line.as_bytes()) {
            let Some(mut found) = Self::numbered_at(line, index) else {
                continue;
            };
            if let Some(from_pc) = found.description.strip_prefix("0x") {
                let digit_count = from_pc
                    .bytes()
                    .take_while(|&byte| IS_HEX_DIGIT[usize::from(byte)])
                    .count();
                found.description = &from_pc[digit_count..];
                return Some(found);
            }
            last_without_pc = Some(found);
        }
        last_without_pc.filter(Self::is_tsan_frame)
    }

    /// Reads `#N DESCRIPTION`, where `index` is the position of the `#`.
    fn numbered_at(line: &'a str, index: usize) -> Option<Self> {
        let after_hash = &line[index + 1..];
        let digit_count = after_hash.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = after_hash.split_at(digit_count);
        Some(Self {
            prefix: &line[..index],
            number: digits.parse().ok()?,
            description: rest.strip_prefix([' ', '\t'])?.trim_start(),
        })
    }

    /// TSan prints no program counter, so only the module tells its frames from numbered prose.
    fn is_tsan_frame(&self) -> bool {
        self.description.starts_with("<unavailable>")
            || (self.description.ends_with(')') && self.description.contains("0x"))
    }

    /// True if a line that starts with `start` may be a frame. The end of the line, where TSan's
    /// frames show what they are, is not known.
    pub fn may_begin_in(start: &str) -> bool {
        if FrameLine::find(start).is_some() {
            return true;
        }
        let mut after_hashes = start.split("  #").skip(1);
        after_hashes.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    }
}

/// A line that holds one of the further frames of a device stack, which have no number.
pub struct InlinedFrameLine<'a> {
    /// The text before the frame, which names the line's writer.
    pub prefix: &'a str,
    /// The frame in the form that [`parse_description`] reads.
    pub description: String,
}

impl<'a> InlinedFrameLine<'a> {
    pub fn find(line: &'a str) -> Option<Self> {
        let (prefix, description) = line.around_first("(inlined by) ")?;
        Some(Self {
            prefix,
            description: format!("in {description}"),
        })
    }
}

/// Parses `in FUNCTION FILE:LINE:COLUMN (MODULE+0xOFFSET)`, any part of which may be missing.
pub fn parse_description(description: &str) -> Frame {
    let whole = without_build_id(description.trim());
    let after_in = strip_in(whole);
    let parts = split_module(after_in.unwrap_or(whole));
    let (function, source) = split_function(parts.before_module, after_in.is_some());
    let mut frame = parse_position(source.trim());
    frame.function = unless_placeholder(function.trim()).into();
    frame.module = unless_placeholder(parts.module).into();
    if !frame.module.is_empty() {
        frame.offset = parts.offset;
    }
    frame
}

/// Parses `FILE:LINE:COLUMN`, whose numbers may be missing.
pub fn parse_position(text: &str) -> Frame {
    let Some((before_last, last)) = split_last_number(text) else {
        return source_frame(text, 0, 0);
    };
    match split_last_number(before_last) {
        Some((file, line)) => source_frame(file, line, last),
        None => source_frame(before_last, last, 0),
    }
}

fn source_frame(file: &str, line: u32, column: u32) -> Frame {
    Frame {
        file: unless_placeholder(file).into(),
        line,
        column,
        ..Frame::default()
    }
}

/// Splits `TEXT:NUMBER`.
fn split_last_number(text: &str) -> Option<(&str, u32)> {
    let (before, digits) = text.rsplit_once(':')?;
    Some((before, digits.parse().ok()?))
}

/// Replaces the runtimes' words for "not known" by the empty text.
fn unless_placeholder(text: &str) -> &str {
    match text {
        "<null>" | "??" | "<unknown module>" | "<unavailable>" | "(<unavailable>)"
        | "<unknown>" | "..." => "",
        _ => text,
    }
}

fn without_build_id(text: &str) -> &str {
    match text.around_last(" (BuildId: ") {
        Some((before, _)) => before.trim_end(),
        None => text,
    }
}

/// Returns what follows a leading word `in`. A tab stays, because it ends the function's name.
fn strip_in(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("in")?;
    if !rest.is_empty() && !rest.starts_with([' ', '\t']) {
        return None;
    }
    Some(rest.trim_start_matches(' '))
}

/// A frame's description, split at its `(MODULE+0xOFFSET)`.
struct ModuleSplit<'a> {
    before_module: &'a str,
    module: &'a str,
    offset: u64,
}

impl<'a> ModuleSplit<'a> {
    fn without_module(text: &'a str) -> Self {
        Self {
            before_module: text,
            module: "",
            offset: 0,
        }
    }
}

fn split_module(text: &str) -> ModuleSplit<'_> {
    if let Some(before) = text.strip_suffix("(<unknown module>)") {
        return ModuleSplit::without_module(before.trim_end());
    }
    split_named_module(text).unwrap_or(ModuleSplit::without_module(text))
}

fn split_named_module(text: &str) -> Option<ModuleSplit<'_>> {
    let (before_offset, digits) = text.strip_suffix(')')?.around_last("+0x")?;
    let offset = u64::from_str_radix(digits, 16).ok()?;
    let parenthesis = module_parenthesis(before_offset)?;
    Some(ModuleSplit {
        before_module: before_offset[..parenthesis].trim_end(),
        module: &before_offset[parenthesis + 1..],
        offset,
    })
}

/// Finds the parenthesis that opens the module's path. The path may hold parentheses too, but only
/// the opening one follows a tab or comes before a slash.
fn module_parenthesis(text: &str) -> Option<usize> {
    if let Some((before_tab, _)) = text.around_last("\t(") {
        return Some(before_tab.len() + 1);
    }
    if let Some((before, _)) = text.around_last("(/") {
        return Some(before.len());
    }
    let (before, _) = text.around_last("(")?;
    Some(before.len())
}

/// Splits `FUNCTION FILE:LINE:COLUMN` into the function and the source position.
///
/// `follows_in` says that the word `in` has announced a function.
fn split_function(text: &str, follows_in: bool) -> (&str, &str) {
    if let Some(parts) = text.split_once('\t') {
        return parts;
    }
    if let Some(parts) = text.around_last(" at ") {
        return parts;
    }
    // In the runtimes' own format only a blank parts the two, and both may hold blanks.
    let last_word_start = text.rfind(' ').map_or(0, |index| index + 1);
    let last_word = &text[last_word_start..];
    let ends_in_source = if split_last_number(last_word).is_some() {
        true
    } else if last_word_start == 0 {
        last_word == "<null>" && !follows_in
    } else {
        last_word == "<null>" || looks_like_file(last_word)
    };
    if !ends_in_source {
        return (text, "");
    }
    text.split_at(start_of_absolute_path(text).unwrap_or(last_word_start))
}

/// A word that closes a bracket is the end of a function's signature, whatever else it holds.
fn looks_like_file(word: &str) -> bool {
    word.contains(['/', '.']) && !word.contains([')', '>', ']'])
}

/// Finds the first word that starts with a slash, unless it is the operator `/` or `/=`.
fn start_of_absolute_path(text: &str) -> Option<usize> {
    let (before, after_slash) = text.around_first(" /")?;
    if after_slash.starts_with([' ', '=']) {
        return None;
    }
    Some(before.len() + 1)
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
        #[case] text: &str,
        #[case] function: &str,
        #[case] file: &str,
        #[case] line: u32,
        #[case] module: &str,
    ) {
        let frame = parse_description(FrameLine::find(text).unwrap().description);
        assert_eq!(frame.function, function);
        assert_eq!(frame.file, file);
        assert_eq!(frame.line, line);
        assert_eq!(frame.module, module);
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
            file in "/[a-z :()+é]{0,8}\\.c",
            module in "/[a-z ()+é]{0,8}",
            number in any::<u32>(),
            line in any::<u32>(),
            column in any::<u32>(),
            offset in any::<u64>(),
            prefix in "([0-9]: |#12 1\\.5 )?",
        ) {
            let written = format!(
                "{prefix}    #{number} 0x55 in {function}\t\
                 {file}:{line}:{column}\t({module}+{offset:#x})"
            );
            let found = FrameLine::find(&written).unwrap();
            prop_assert_eq!(found.number, number);
            let written = Frame { function, file, line, column, module, offset };
            prop_assert_eq!(parse_description(found.description), written);
        }
    }
}
