//! The note `not-recorded`, for files from before `x-outbox.behaviour`.

use outbox_contract::contract::Contracts;

use super::finding::{Finding, Severity};

/// `recorded` has the contracts whose files lack the record. One that was released with a record goes back into
/// `new`, so that deleting the record hides nothing. Each of the others gets a note, and so does a first record.
pub fn settle(recorded: Contracts, old: &Contracts, new: &mut Contracts) -> Vec<Finding> {
    let is_first = |id| {
        old.get(id)
            .is_some_and(|old| old.metadata.behaviour.is_none())
    };
    let mut notes = Vec::new();
    for (id, contract) in &*new {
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
    for (id, contract) in recorded {
        if old
            .get(&id)
            .is_some_and(|old| old.metadata.behaviour.is_some())
        {
            new.insert(id, contract);
        } else {
            notes.push(Finding::new(
                &id,
                Severity::Info,
                "not-recorded",
                "The file has no record of what the code reads and writes, so a change inside an adapter may pass.",
                "Run `cargo outbox generate`, which adds it, and commit the result.",
            ));
        }
    }
    notes
}
