//! Checks the parser of sanitizer reports, and what is made of its results: findings, fingerprints
//! and suggested rules.

use harness::finding::{Block, Finding, Findings, Fingerprint};
use harness::parse::{Item, MAX_LINE_BYTES, parse};
use harness::suppressions::{file, suggest};
use harness::text::ESCAPE;

const LAST_REPORT: &str = "
==9==ERROR: AddressSanitizer: heap-use-after-free on address 0x10
    #0 0x401 in last_words /src/last.c:9:3
";

/// Reads `log` as it is, and once more in a changed form.
pub fn check(log: &[u8]) {
    let found = items(log);
    // The log's own bytes choose the change and its position, so that a failure can be repeated.
    let sum: usize = log.iter().map(|&byte| usize::from(byte)).sum();
    let position = sum / 16 % (log.len() + 1);
    match sum % 16 {
        0 => assert_eq!(items(&with_buffer_end_at(log, position)), found),
        1..4 => assert_eq!(items(&with_windows_line_ends(log)), found),
        4..8 if !log.contains(&ESCAPE) => assert_eq!(items(&with_colour_at(log, position)), found),
        _ => check_next_report_is_found(log),
    }
    check_findings(blocks(found));
}

fn items(log: &[u8]) -> Vec<Item> {
    let mut items = Vec::new();
    parse(log, |item| items.push(item)).unwrap();
    items
}

fn blocks(items: Vec<Item>) -> Vec<Block> {
    let mut blocks = Vec::new();
    for item in items {
        if let Item::Block(block) = item {
            blocks.push(*block);
        }
    }
    blocks
}

/// Puts so many empty lines before the log that the parser's buffer ends at `position` in it.
fn with_buffer_end_at(log: &[u8], position: usize) -> Vec<u8> {
    let mut padded = vec![b'\n'; MAX_LINE_BYTES - position % MAX_LINE_BYTES];
    padded.extend_from_slice(log);
    padded
}

fn with_windows_line_ends(log: &[u8]) -> Vec<u8> {
    let lines: Vec<&[u8]> = log.split(|&byte| byte == b'\n').collect();
    lines.join(b"\r\n".as_slice())
}

fn with_colour_at(log: &[u8], position: usize) -> Vec<u8> {
    let (before, after) = log.split_at(position);
    [before, b"\x1b[1;31m", after].concat()
}

fn check_next_report_is_found(log: &[u8]) {
    let continued = [log, LAST_REPORT.as_bytes()].concat();
    let is_found = blocks(items(&continued))
        .iter()
        .any(|block| block.pid == Some(9) && block.kind == "heap-use-after-free");
    assert!(is_found, "the input hides the next report");
}

/// Checks that fingerprints are stable, that merging loses no block, and that the rules which are
/// suggested for the findings can be read back.
fn check_findings(blocks: Vec<Block>) {
    let block_count = blocks.len() as u64;
    let mut findings = Findings::default();
    for block in blocks {
        let in_another_build = as_in_another_build(&block);
        let finding = Finding::new(block, None);
        assert_eq!(finding.fingerprint, Fingerprint::of(&in_another_build));
        finding.headline();
        findings.add(finding);
    }
    let occurrences: u64 = findings.iter().map(|finding| finding.occurrences).sum();
    assert_eq!(occurrences, block_count);

    let suggested = suggest::suggest(findings.iter().take(2), &[], jiff::civil::date(2027, 1, 1));
    assert!(file::parse("f", &suggested).is_ok(), "{suggested}");
}

/// Changes everything that a fingerprint must not depend on.
fn as_in_another_build(block: &Block) -> Block {
    let mut moved = block.clone();
    moved.pid = Some(1);
    for stack in &mut moved.stacks {
        for frame in &mut stack.frames {
            frame.offset = 1;
            frame.column = 1;
            // Whether a frame has a line at all does count.
            frame.line = frame.line.min(1);
        }
    }
    moved
}
