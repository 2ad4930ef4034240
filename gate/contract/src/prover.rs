//! Inclusion proofs, from the jsonschema crate. It never fetches a document.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use jsonschema::Draft;
use jsonschema::canonical::{self, CanonicalSchema, Containment, Satisfiability};
use serde_json::Value;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const STACK_BYTES: usize = 256 << 20;

/// Whether `outer` is proved to accept all that `inner` does.
pub fn covers(outer: &Value, inner: &Value) -> bool {
    covers_at((outer, ""), (inner, ""))
}

/// The same, for a schema at a pointer in each document.
pub fn covers_at(outer: (&Value, &str), inner: (&Value, &str)) -> bool {
    let [outer, inner] =
        [outer, inner].map(|(document, pointer)| (document.clone(), pointer.to_owned()));
    in_time(move || {
        proves(
            canonical((&outer.0, &outer.1)),
            canonical((&inner.0, &inner.1)),
        )
    }) == Some(true)
}

/// The same, for two schemas of 2020-12 in which `format` constrains. The caller limits its time.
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

/// `None` if the work takes too long. A proof cannot be interrupted, so it then runs on unheeded.
pub(crate) fn in_time<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    within(TIME_LIMIT, work)
}

fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, result) = mpsc::channel();
    let worker = thread::Builder::new().stack_size(STACK_BYTES);
    worker.spawn(move || drop(sender.send(work()))).ok()?;
    result.recv_timeout(limit).ok()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_does_not_end_gives_no_answer() {
        let (_held, never) = mpsc::channel::<()>();
        assert_eq!(within(Duration::from_millis(1), move || never.recv()), None);
        assert_eq!(in_time(|| 1), Some(1));
    }
}
