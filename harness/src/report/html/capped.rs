//! Cuts the lists that could be too long for a browser.

use serde::Serialize;

/// The start of a list, with the numbers that let the page say what it leaves out.
#[derive(Serialize)]
pub struct Capped<T> {
    shown: Vec<T>,
    /// The number of items that are not shown.
    more: usize,
    total: usize,
}

impl<T> Capped<T> {
    /// Keeps the first `limit` items, and calls `show` only for those.
    pub fn of<Item>(
        items: impl IntoIterator<Item = Item>,
        limit: usize,
        mut show: impl FnMut(Item) -> T,
    ) -> Self {
        let mut shown = Vec::new();
        let mut total = 0;
        for item in items {
            if total < limit {
                shown.push(show(item));
            }
            total += 1;
        }
        Self {
            more: total - shown.len(),
            shown,
            total,
        }
    }
}
