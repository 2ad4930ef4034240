//! The outbox's other name, for a database in which `outbox` is somebody else's table.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

/// The name.
pub const BESIDE: &str = "outbox_main";

static IS_BESIDE: AtomicBool = AtomicBool::new(false);

/// Makes this process enqueue into `outbox_main`, which `outbox migrate --beside` installs next to your own table named
/// `outbox`. Call it once, at the start. Relays and the operator's commands find that table by themselves.
pub fn use_table_beside() {
    IS_BESIDE.store(true, Ordering::Relaxed);
}

/// SQL that holds no text of a user, with the table under its other name.
pub fn spell_beside(sql: &str) -> String {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (mut spelt, mut done) = (String::new(), 0);
    for (start, word) in sql.match_indices("outbox") {
        let (before, after) = (&sql[..start], &sql[start + word.len()..]);
        // With a dot after it, it is a schema or a setting.
        if !before.ends_with(is_in_name)
            && !after.starts_with(is_in_name)
            && !after.starts_with('.')
        {
            spelt.extend([&sql[done..start], BESIDE]);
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
