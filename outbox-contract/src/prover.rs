//! Inclusion proofs, from the jsonschema crate. It never fetches a document.

use jsonschema::Draft;
use jsonschema::canonical::{self, CanonicalSchema, Containment, Satisfiability};
use serde_json::Value;

/// Whether `outer` is proved to accept all that `inner` does.
pub fn covers(outer: &Value, inner: &Value) -> bool {
    covers_at((outer, ""), (inner, ""))
}

/// The same, for a schema at a pointer in each document.
pub fn covers_at(outer: (&Value, &str), inner: (&Value, &str)) -> bool {
    let (Some(outer), Some(inner)) = (canonical(outer), canonical(inner)) else {
        return false;
    };
    matches!(outer.covers(&inner), Ok(Containment::Yes))
        || inner
            .subtract(&outer)
            .is_ok_and(|rest| matches!(rest.satisfiability(), Satisfiability::No))
}

/// A schema of what `inner` accepts and `outer` does not.
pub fn difference(outer: &Value, inner: &Value) -> Option<Value> {
    Some(
        canonical((inner, ""))?
            .subtract(&canonical((outer, ""))?)
            .ok()?
            .to_json_schema(),
    )
}

fn canonical((document, pointer): (&Value, &str)) -> Option<CanonicalSchema> {
    let options = canonical::options()
        .offline()
        .with_draft(Draft::Draft202012.detect(document));
    if pointer.is_empty() {
        options.canonicalize(document).ok()
    } else {
        options
            .prepare(document)
            .ok()?
            .canonicalize_at(pointer)
            .ok()
    }
}
