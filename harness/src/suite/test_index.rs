//! Finds tests by the names with which other tests refer to them.

use std::collections::HashMap;

use super::Test;

/// The index of each test in a list, by its name.
pub struct TestIndex<'a>(HashMap<&'a str, usize>);

impl<'a> TestIndex<'a> {
    pub fn new(tests: &'a [Test]) -> Self {
        let mut by_name = HashMap::with_capacity(tests.len());
        for (index, test) in tests.iter().enumerate() {
            by_name.insert(test.name.as_str(), index);
        }
        Self(by_name)
    }

    /// The indices of the named tests. A test that is not in the list is passed over.
    pub fn find(&self, names: &[String]) -> impl Iterator<Item = usize> {
        names
            .iter()
            .filter_map(|name| self.0.get(name.as_str()).copied())
    }
}
