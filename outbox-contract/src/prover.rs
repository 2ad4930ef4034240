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
    proves(canonical(outer), canonical(inner))
}

/// The same, for two schemas of 2020-12 in which `format` constrains.
pub fn covers_with_formats(outer: &Value, inner: &Value) -> bool {
    let canonical = |schema| {
        let options = canonical::options()
            .offline()
            .with_draft(Draft::Draft202012);
        options
            .should_validate_formats(true)
            .canonicalize(schema)
            .ok()
    };
    proves(canonical(outer), canonical(inner))
}

fn proves(outer: Option<CanonicalSchema>, inner: Option<CanonicalSchema>) -> bool {
    let (Some(outer), Some(inner)) = (outer, inner) else {
        return false;
    };
    match outer.covers(&inner) {
        Ok(Containment::Yes) => true,
        Ok(Containment::No) => false,
        _ => inner
            .subtract(&outer)
            .is_ok_and(|rest| matches!(rest.satisfiability(), Satisfiability::No)),
    }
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
