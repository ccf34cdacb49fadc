//! Unique names, and what DEPENDS and the fixtures say about order.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::listing::{Entry, Properties};
use crate::suite::Test;

/// The second test called `a` becomes `a#2`. ctest's order is that of the sources, wherever they are built.
pub fn unique_names(entries: &[Entry]) -> Vec<String> {
    let written: HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let name = |name| loop {
        let count = counts.entry(name).or_default();
        *count += 1;
        if *count == 1 {
            return name.to_owned();
        }
        let numbered = format!("{name}#{count}");
        if !written.contains(numbered.as_str()) {
            return numbered;
        }
    };
    entries
        .iter()
        .map(|entry| entry.name.as_str())
        .map(name)
        .collect()
}

/// For each name, the positions of the entries that give it.
struct Index<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> Index<'a> {
    fn new(entries: &'a [Entry], names: impl Fn(&'a Entry) -> &'a [String]) -> Self {
        let mut index: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, entry) in entries.iter().enumerate() {
            names(entry)
                .iter()
                .for_each(|name| index.entry(name).or_default().push(at));
        }
        Self(index)
    }

    fn find(&self, names: &[String], limit: usize) -> Vec<usize> {
        let lists = names.iter().filter_map(|name| self.0.get(name.as_str()));
        lists
            .flat_map(|positions| positions.iter().copied().take(limit))
            .collect()
    }
}

/// Fills in `depends_on`, `after` and `brings`. The error describes a cycle.
pub fn link(entries: &[Entry], tests: &mut [Test]) -> Result<(), String> {
    link_namesakes(entries, tests, usize::MAX);
    if find_cycle(tests).is_some() {
        // ctest takes a name to mean the first test that has it, so to ctest this may be no cycle.
        link_namesakes(entries, tests, 1);
    }
    find_cycle(tests).map_or(Ok(()), Err)
}

fn link_namesakes(entries: &[Entry], tests: &mut [Test], namesakes: usize) {
    const ALL: usize = usize::MAX;
    let named = Index::new(entries, |entry| std::slice::from_ref(&entry.name));
    let setups = Index::new(entries, |entry| &entry.properties.fixtures_setup);
    let users = Index::new(entries, |entry| &entry.properties.fixtures_required);
    let cleanups = Index::new(entries, |entry| &entry.properties.fixtures_cleanup);
    let names: Vec<String> = tests.iter().map(|test| test.name.clone()).collect();
    for (own, (entry, test)) in entries.iter().zip(tests).enumerate() {
        let Properties {
            depends,
            fixtures_required,
            fixtures_cleanup,
            ..
        } = &entry.properties;
        let names_of = |lists: &[Vec<usize>]| -> Vec<String> {
            let others: IndexSet<usize> = lists
                .iter()
                .flatten()
                .copied()
                .filter(|&at| at != own)
                .collect();
            others.into_iter().map(|at| names[at].clone()).collect()
        };
        // A disabled setup does not stop the fixture's users.
        let (disabled, needed): (Vec<_>, Vec<_>) = setups
            .find(fixtures_required, ALL)
            .into_iter()
            .partition(|&at| entries[at].properties.disabled);
        test.depends_on = names_of(&[needed]);
        test.brings = names_of(&[disabled, cleanups.find(fixtures_required, ALL)]);
        test.after = names_of(&[
            named.find(depends, namesakes),
            setups.find(fixtures_cleanup, ALL),
            users.find(fixtures_cleanup, ALL),
        ]);
    }
}

/// Describes tests that wait for each other, if there are any.
pub fn find_cycle(tests: &[Test]) -> Option<String> {
    let positions: HashMap<&str, usize> = tests
        .iter()
        .enumerate()
        .map(|(at, test)| (test.name.as_str(), at))
        .collect();
    let awaited = |at: usize| {
        tests[at]
            .depends_on
            .iter()
            .chain(&tests[at].after)
            .filter_map(|name| positions.get(name.as_str()).copied())
    };
    let mut is_clear = vec![false; tests.len()];
    for start in 0..tests.len() {
        // Not recursion: a chain may be as long as the suite.
        let (mut path, mut rests) = (IndexSet::from([start]), vec![awaited(start)]);
        while let Some(rest) = rests.last_mut() {
            let Some(next) = rest.find(|&at| !is_clear[at]) else {
                rests.pop();
                is_clear[path.pop()?] = true;
                continue;
            };
            if let (first, false) = path.insert_full(next) {
                let names = path
                    .iter()
                    .skip(first)
                    .chain([&next])
                    .map(|&at| format!("`{}`", tests[at].name));
                return Some(format!(
                    "these tests wait for each other: {}",
                    names.collect::<Vec<_>>().join(" -> ")
                ));
            }
            rests.push(awaited(next));
        }
    }
    None
}
