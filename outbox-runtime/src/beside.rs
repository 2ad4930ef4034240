//! The outbox's other names, for a database in which the usual ones are somebody else's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

/// The other name of the table `outbox`.
pub const BESIDE: &str = "outbox_main";

/// Names that a home-made outbox often has, each with the one that ours then gets. No writer needs to know these.
pub const MOVABLE: [(&str, &str); 2] = [
    ("outbox_events", "outbox_main_events"),
    ("outbox_seq", "outbox_main_seq"),
];

static IS_BESIDE: AtomicBool = AtomicBool::new(false);

/// Makes this process enqueue into `outbox_main`, which `outbox migrate --beside` installs next to your own table named
/// `outbox`. Call it once, at the start. Relays and the operator's commands find that table by themselves.
pub fn use_table_beside() {
    IS_BESIDE.store(true, Ordering::Relaxed);
}

/// SQL that holds no text of a user, with the table under its other name.
pub fn spell_beside(sql: &str) -> String {
    respell(sql, ("outbox", BESIDE))
}

/// SQL that holds no text of a user, with one name in place of another.
pub fn respell(sql: &str, (usual, other): (&str, &str)) -> String {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (mut spelt, mut done) = (String::new(), 0);
    for (start, word) in sql.match_indices(usual) {
        let (before, after) = (&sql[..start], &sql[start + word.len()..]);
        // With a dot after it, it is a schema or a setting.
        if !before.ends_with(is_in_name)
            && !after.starts_with(is_in_name)
            && !after.starts_with('.')
        {
            spelt.extend([&sql[done..start], other]);
            done = start + word.len();
        }
    }
    spelt + &sql[done..]
}

/// One of this crate's statements, for the table that this process uses.
pub(crate) fn spell(sql: &'static str) -> &'static str {
    static SPELT: Mutex<BTreeMap<&str, &str>> = Mutex::new(BTreeMap::new());
    if !IS_BESIDE.load(Ordering::Relaxed) {
        return sql;
    }
    let mut spelt = SPELT.lock().unwrap_or_else(PoisonError::into_inner);
    spelt.entry(sql).or_insert_with(|| spell_beside(sql).leak())
}

/// Drivers take only static SQL, so each spelling of a migration is kept once.
pub(crate) fn intern(sql: String) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let sql = kept
        .get(sql.as_str())
        .copied()
        .unwrap_or_else(|| sql.leak());
    kept.insert(sql);
    sql
}
