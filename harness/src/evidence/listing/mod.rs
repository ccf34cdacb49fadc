//! Reads the log of one round of the probe's leak check, which may list every leaked object.

mod report;

use std::io::{self, BufRead, BufReader};
use std::path::Path;

pub use report::report;

use crate::finding::Block;
use crate::leaks::LeakedObject;
use crate::parse::{self, Diagnostic, DiagnosticKind, Item, RuleRow};
use crate::sys::Interruptible;

/// With `report_objects`, this line follows each stack, and a line for each object follows it.
const OBJECTS_HEADING: &[u8] = b"Objects leaked above:\n";

#[derive(Default)]
pub struct Listing {
    /// Either every leak has its objects, or none has.
    pub leaks: Vec<(Block, Vec<LeakedObject>)>,
    pub scanned: bool,
    /// The runtime's table of the rules that it applied itself.
    pub rule_rows: Vec<RuleRow>,
    /// The runtime's word that it has left stacks out.
    pub too_many_leaks: Option<Diagnostic>,
    /// Whatever else is in the log, such as another thread's report of an error.
    pub other_items: Vec<Item>,
}

impl Listing {
    /// A list whose objects do not fit its stacks is an error, since ignoring is for good.
    pub fn read(path: &Path) -> io::Result<Self> {
        let (text, mut object_lists) = split_off_objects(path)?;
        let mut listing = Self::default();
        let mut blocks = Vec::new();
        parse::parse(text.as_slice(), |item| match item {
            Item::Block(block) if block.is_leak() => blocks.push(*block),
            Item::Scanning => listing.scanned = true,
            Item::LeakRuleTable(rows) => listing.rule_rows = rows,
            Item::Diagnostic(said) if said.kind == DiagnosticKind::TooManyLeaks => {
                listing.too_many_leaks = Some(said);
            }
            other => listing.other_items.push(other),
        })?;

        let listed = object_lists.iter().map(|objects| objects.len() as u64);
        if object_lists.is_empty() {
            object_lists.resize(blocks.len(), Vec::new());
        } else if !listed.eq(blocks.iter().map(|block| block.objects)) {
            return Err(io::Error::other(
                "it does not list the objects of each leak",
            ));
        }
        listing.leaks = blocks.into_iter().zip(object_lists).collect();
        Ok(listing)
    }
}

/// Returns the log without its lists of objects, which may be nearly all of it, and those lists.
fn split_off_objects(path: &Path) -> io::Result<(Vec<u8>, Vec<Vec<LeakedObject>>)> {
    let mut log = BufReader::new(Interruptible::regular(path)?);
    let mut text = Vec::new();
    let mut lists: Vec<Vec<LeakedObject>> = Vec::new();
    let mut line = Vec::new();
    while log.read_until(b'\n', &mut line)? > 0 {
        if line == OBJECTS_HEADING {
            lists.push(Vec::new());
        } else if let Some(list) = lists.last_mut()
            && let Some(object) = parse_object(&line)
        {
            list.push(object);
        } else {
            text.extend_from_slice(&line);
        }
        line.clear();
    }
    Ok((text, lists))
}

/// Reads `0xADDRESS (N bytes)`.
fn parse_object(line: &[u8]) -> Option<LeakedObject> {
    let inner = line.strip_prefix(b"0x")?.strip_suffix(b" bytes)\n")?;
    let (address, bytes) = str::from_utf8(inner).ok()?.split_once(' ')?;
    Some(LeakedObject {
        address: u64::from_str_radix(address, 16).ok()?,
        bytes: bytes.strip_prefix('(')?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "==7==Processing thread 7.\n\
        Direct leak of 12 byte(s) in 2 object(s) allocated from:\n    \
        #0 0x1 in \t:0:0\t(/lib/liblsan.so.0+0x10)\n\n\
        Objects leaked above:\n0x0000000000a0 (5 bytes)\n0x0000000000b0 (7 bytes)\n\n";

    fn read(text: &str) -> io::Result<Listing> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(file.path(), text)?;
        Listing::read(file.path())
    }

    #[test]
    fn each_leak_comes_with_its_objects() {
        let listing = read(LOG).unwrap();
        let expected =
            [(0xa0, 5), (0xb0, 7)].map(|(address, bytes)| LeakedObject { address, bytes });
        assert!(listing.scanned);
        assert_eq!(listing.leaks[0].1, expected);
    }

    #[test]
    fn a_list_that_lacks_an_object_is_refused() {
        assert!(read(&LOG.replace("0x0000000000b0 (7 bytes)\n", "")).is_err());
    }
}
