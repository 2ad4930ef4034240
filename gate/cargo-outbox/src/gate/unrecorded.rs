//! The note `not-recorded`, for files from before `x-outbox.behaviour`.

use std::collections::BTreeSet;

use outbox_contract::contract::{Contracts, EventVersion};

use super::finding::{Finding, Severity};

pub fn was_recorded(old: &Contracts, id: &EventVersion) -> bool {
    old.get(id)
        .is_some_and(|old| old.metadata.behaviour.is_some())
}

/// One for each of the `bare` files, which lack the record, and one for each first record.
pub fn notes(bare: &BTreeSet<EventVersion>, old: &Contracts, new: &Contracts) -> Vec<Finding> {
    let is_first = |id| {
        old.get(id)
            .is_some_and(|old| old.metadata.behaviour.is_none())
    };
    let mut notes = Vec::new();
    for (id, contract) in new {
        if contract.metadata.behaviour.is_some() && is_first(id) {
            notes.push(Finding::new(
                id,
                Severity::Info,
                "not-recorded",
                "The baseline has no record of what the code reads and writes, so a change inside an adapter may pass this once.",
                "Change no adapter together with the first record.",
            ));
        }
    }
    for id in bare {
        notes.push(Finding::new(id,
                Severity::Info,
                "not-recorded",
                "The file has no record of what the code reads and writes, so a change inside an adapter may pass.",
                "Run `cargo outbox generate`, which adds it, and commit the result.",
            ));
    }
    notes
}
