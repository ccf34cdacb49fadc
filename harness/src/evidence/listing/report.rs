//! Writes the result of a leak check as its runtime would have, had it applied the rules.
//!
//! A raw list has no names, and holds the canary and every excused leak. This takes its place in
//! the log folder, for people and for `triage`.

use std::collections::BTreeMap;

use crate::finding::{DIRECT_LEAK, Share, Sighting, Sightings};
use crate::leaks::{Basis, Excused};
use crate::parse::RuleRow;
use crate::suppressions::RuleSet;

const TABLE_RULE: &str = "-----------------------------------------------------\n";

/// `rows` are those of the rules that the runtime did apply.
pub fn report(
    pid: u32,
    standing: &Sightings,
    excused: &Excused,
    rows: &[RuleRow],
    rules: &RuleSet,
) -> String {
    let mut text = String::new();
    let mut total = Share::default();
    for leak in standing.iter() {
        if text.is_empty() {
            text = format!("=={pid}==ERROR: LeakSanitizer: detected memory leaks\n\n");
        }
        text += &entry(leak);
        total = total.plus(leak.total());
    }
    text += &table(excused, rows, rules);
    if total.objects > 0 {
        text += &format!(
            "SUMMARY: LeakSanitizer: {} byte(s) leaked in {} allocation(s).\n",
            total.bytes, total.objects
        );
    }
    text
}

/// The frames have the form of `STACK_TRACE_FORMAT`, with the offset in place of the address.
fn entry(leak: &Sighting) -> String {
    let Share { bytes, objects, .. } = leak.total();
    let kind = if leak.block.kind == DIRECT_LEAK {
        "Direct"
    } else {
        "Indirect"
    };
    let mut text =
        format!("{kind} leak of {bytes} byte(s) in {objects} object(s) allocated from:\n");
    for (number, frame) in leak.block.frames().iter().enumerate() {
        let [function, file, module] = [&frame.function, &frame.file, &frame.module]
            .map(|name| if name.is_empty() { "<null>" } else { name });
        let (line, column, offset) = (frame.line, frame.column, frame.offset);
        text += &format!(
            "    #{number} {offset:#x} in {function}\t{file}:{line}:{column}\t({module}+{offset:#x})\n"
        );
    }
    text + "\n"
}

fn table(excused: &Excused, runtimes_rows: &[RuleRow], rules: &RuleSet) -> String {
    let mut of_rule: BTreeMap<&str, Share> = BTreeMap::new();
    for (excusal, _, share) in excused.shares() {
        if let Some(rule) = rules.get(excusal.rule)
            && excusal.basis != Basis::Held
        {
            let sum = of_rule.entry(rule.pattern.as_str()).or_default();
            *sum = sum.plus(share);
        }
    }
    let own_rows = of_rule
        .iter()
        .map(|(&pattern, sum)| (sum.objects, sum.bytes, pattern));
    let other_rows = runtimes_rows
        .iter()
        .map(|row| (row.objects, row.bytes, row.pattern.as_str()));
    let mut lines = String::new();
    for (objects, bytes, pattern) in own_rows.chain(other_rows) {
        lines += &format!("{objects:7} {bytes:10} {pattern}\n");
    }
    if lines.is_empty() {
        return lines;
    }
    format!("{TABLE_RULE}Suppressions used:\n  count      bytes template\n{lines}{TABLE_RULE}\n")
}
