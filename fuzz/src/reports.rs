//! Sanitizer reports, on through to findings, fingerprints and suggested rules.

use harness::finding::{Block, Finding, Findings, Fingerprint};
use harness::parse::{Item, MAX_LINE_BYTES, parse};
use harness::suppressions::{file, suggest};

const LAST_REPORT: &str = "
==9==ERROR: AddressSanitizer: heap-use-after-free on address 0x10
    #0 0x401 in last_words /src/last.c:9:3
";

pub fn check(bytes: &[u8]) {
    let found = items(&[bytes]);
    // The input's own bytes choose where to cut it, and by what.
    let sum: usize = bytes.iter().map(|&byte| usize::from(byte)).sum();
    let (before, after) = bytes.split_at(sum / 16 % (bytes.len() + 1));
    match sum % 16 {
        0 => assert_eq!(
            items(&[
                &vec![b'\n'; MAX_LINE_BYTES - before.len() % MAX_LINE_BYTES],
                bytes
            ]),
            found
        ),
        1..4 => assert_eq!(
            items(&[&bytes
                .split(|&byte| byte == b'\n')
                .collect::<Vec<_>>()
                .join(&b"\r\n"[..])]),
            found
        ),
        4..8 if !bytes.contains(&0x1b) => assert_eq!(items(&[before, b"\x1b[1;31m", after]), found),
        _ => {
            let is_last =
                |block: Block| block.pid == Some(9) && block.kind == "heap-use-after-free";
            assert!(
                blocks(items(&[bytes, LAST_REPORT.as_bytes()])).any(is_last),
                "the input hides the next report"
            );
        }
    }
    check_findings(blocks(found).collect());
}

fn items(parts: &[&[u8]]) -> Vec<Item> {
    let mut items = Vec::new();
    parse(&*parts.concat(), |item| items.push(item)).unwrap();
    items
}

fn blocks(items: Vec<Item>) -> impl Iterator<Item = Block> {
    items.into_iter().filter_map(|item| {
        if let Item::Block(block) = item {
            Some(*block)
        } else {
            None
        }
    })
}

fn check_findings(blocks: Vec<Block>) {
    let (mut findings, count) = (Findings::default(), blocks.len() as u64);
    for block in blocks {
        let mut moved = block.clone();
        moved.pid = Some(1);
        for frame in moved.stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
            (frame.offset, frame.column, frame.line) = (1, 1, frame.line.min(1));
        }
        let finding = Finding::new(block, None);
        assert_eq!(finding.fingerprint, Fingerprint::of(&moved));
        finding.headline();
        findings.add(finding);
    }
    assert_eq!(
        findings
            .iter()
            .map(|finding| finding.occurrences)
            .sum::<u64>(),
        count
    );
    let suggested = suggest::suggest(findings.iter().take(2), jiff::civil::date(2027, 1, 1));
    assert!(file::parse("f", &suggested).is_ok(), "{suggested}");
}
