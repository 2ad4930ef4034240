//! Counters that bound a search.

use std::cell::Cell;

pub fn spend(spent: &Cell<usize>, limit: usize) -> bool {
    spent.set(spent.get() + 1);
    spent.get() <= limit
}

pub fn deeper<T>(depth: &Cell<usize>, work: impl FnOnce() -> T) -> T {
    depth.set(depth.get() + 1);
    let result = work();
    depth.set(depth.get() - 1);
    result
}
