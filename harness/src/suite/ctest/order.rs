//! Gives tests unique names, and works out the order that DEPENDS and the fixtures ask for.

use std::collections::{HashMap, HashSet};
use std::fmt;

use indexmap::IndexSet;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::listing::Entry;
use crate::suite::{Test, TestIndex};

/// A name for each entry, by which the second test called `a` becomes `a#2`.
///
/// The names are the same wherever a project is built, because ctest lists the tests in the order
/// of the sources.
pub fn unique_names(entries: &[Entry]) -> Vec<String> {
    let written: HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut names = Vec::with_capacity(entries.len());
    for Entry { name, .. } in entries {
        let count = counts.entry(name).or_default();
        *count += 1;
        if *count == 1 {
            names.push(name.clone());
            continue;
        }
        while written.contains(format!("{name}#{count}").as_str()) {
            *count += 1;
        }
        names.push(format!("{name}#{count}"));
    }
    names
}

/// Fills in each test's `depends_on`, `after` and `brings`.
pub fn link(entries: &[Entry], tests: &mut [Test]) -> Result<(), Cycle> {
    link_to(Namesakes::All, entries, tests);
    if find_cycle(tests).is_none() {
        return Ok(());
    }
    // ctest takes a name to mean the first test that has it, so to ctest this may be no cycle.
    link_to(Namesakes::First, entries, tests);
    match find_cycle(tests) {
        Some(cycle) => Err(cycle),
        None => Ok(()),
    }
}

/// Which tests a name in DEPENDS stands for, where several have it.
#[derive(Clone, Copy)]
enum Namesakes {
    All,
    First,
}

fn link_to(namesakes: Namesakes, entries: &[Entry], tests: &mut [Test]) {
    let named = EntryIndex::new(entries, |entry| std::slice::from_ref(&entry.name));
    let setups = EntryIndex::new(entries, |entry| &entry.properties.fixtures_setup);
    let users = EntryIndex::new(entries, |entry| &entry.properties.fixtures_required);
    let cleanups = EntryIndex::new(entries, |entry| &entry.properties.fixtures_cleanup);
    for (index, Entry { properties, .. }) in entries.iter().enumerate() {
        let mut needed = Vec::new();
        let mut brought = Vec::new();
        for setup in setups.all(&properties.fixtures_required) {
            // A disabled setup does not stop the fixture's users.
            if entries[setup].properties.disabled {
                brought.push(setup);
            } else {
                needed.push(setup);
            }
        }
        brought.extend(cleanups.all(&properties.fixtures_required));

        let mut earlier = match namesakes {
            Namesakes::All => named.all(&properties.depends),
            Namesakes::First => named.firsts(&properties.depends),
        };
        earlier.extend(setups.all(&properties.fixtures_cleanup));
        earlier.extend(users.all(&properties.fixtures_cleanup));

        tests[index].depends_on = names_of_others(tests, needed, index);
        tests[index].brings = names_of_others(tests, brought, index);
        tests[index].after = names_of_others(tests, earlier, index);
    }
}

/// The names of the tests at `indices`, each once, and without the test at `own`.
fn names_of_others(tests: &[Test], indices: Vec<usize>, own: usize) -> Vec<String> {
    let others: IndexSet<usize> = indices.into_iter().filter(|&index| index != own).collect();
    let names = others.into_iter().map(|index| tests[index].name.clone());
    names.collect()
}

/// For each name of a test or a fixture, the indices of the entries that give it.
struct EntryIndex<'a>(HashMap<&'a str, Vec<usize>>);

impl<'a> EntryIndex<'a> {
    fn new(entries: &'a [Entry], names_of: impl Fn(&'a Entry) -> &'a [String]) -> Self {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, entry) in entries.iter().enumerate() {
            for name in names_of(entry) {
                by_name.entry(name).or_default().push(index);
            }
        }
        Self(by_name)
    }

    /// Every entry that gives one of `names`.
    fn all(&self, names: &[String]) -> Vec<usize> {
        let lists = names.iter().filter_map(|name| self.0.get(name.as_str()));
        lists.flatten().copied().collect()
    }

    /// For each of `names`, the first entry that gives it.
    fn firsts(&self, names: &[String]) -> Vec<usize> {
        let lists = names.iter().filter_map(|name| self.0.get(name.as_str()));
        lists.filter_map(|list| list.first().copied()).collect()
    }
}

/// The names of tests that each wait for the next, ending with the first one again.
#[derive(Debug, thiserror::Error)]
pub struct Cycle(Vec<String>);

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chain = self.0.join("` -> `");
        write!(f, "these tests wait for each other: `{chain}`")
    }
}

/// Finds tests that wait for each other, if there are any.
pub fn find_cycle(tests: &[Test]) -> Option<Cycle> {
    let graph = waiting_graph(tests);
    // This search does not recurse, which matters because a chain may be as long as the suite.
    let knot: HashSet<NodeIndex> = kosaraju_scc(&graph)
        .into_iter()
        .filter(|group| group.len() > 1 || graph.contains_edge(group[0], group[0]))
        .min_by_key(|group| group.iter().min().copied())?
        .into_iter()
        .collect();

    // Each test in the knot waits for another in it, so a walk must come back on itself.
    let mut path = IndexSet::new();
    let mut node = *knot.iter().min()?;
    while path.insert(node) {
        node = graph
            .neighbors(node)
            .filter(|next| knot.contains(next))
            .min()?;
    }
    let cycle = path.iter().skip_while(|&&step| step != node).chain([&node]);
    let names = cycle.map(|step| tests[step.index()].name.clone());
    Some(Cycle(names.collect()))
}

/// A node for each test, at the test's index, with an edge to each test that it waits for.
fn waiting_graph(tests: &[Test]) -> DiGraph<(), ()> {
    let by_name = TestIndex::new(tests);
    let mut graph = DiGraph::new();
    let nodes: Vec<NodeIndex> = tests.iter().map(|_| graph.add_node(())).collect();
    for (index, test) in tests.iter().enumerate() {
        for names in [&test.depends_on, &test.after] {
            for awaited in by_name.find(names) {
                graph.add_edge(nodes[index], nodes[awaited], ());
            }
        }
    }
    graph
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tests of which each waits for the next, and the last for one that is not there.
    fn chain(length: usize) -> Vec<Test> {
        let mut tests = vec![Test::blank(); length];
        for (number, test) in tests.iter_mut().enumerate() {
            test.name = number.to_string();
            test.after.push((number + 1).to_string());
        }
        tests
    }

    #[test]
    fn a_long_chain_is_no_cycle_until_it_is_closed() {
        let mut tests = chain(30_000);
        assert!(find_cycle(&tests).is_none());
        tests[29_999].depends_on.push("0".into());
        assert_eq!(find_cycle(&tests).unwrap().0.len(), 30_001);
    }

    #[test]
    fn a_test_that_waits_for_itself_is_a_cycle() {
        let mut tests = chain(3);
        tests[1].depends_on.push("1".into());
        assert_eq!(find_cycle(&tests).unwrap().0, ["1", "1"]);
    }
}
