//! Finds one refusal after another, until the rest is proved to be included.

use super::bundle::Bundle;
use super::counterexample::{Refusal, Search};
use super::inclusion::{Effort, Inclusion};
use super::instance::Gaps;
use super::pair::Pair;
use super::relax::relaxed;
use crate::prover;

const MAX_ROUNDS: usize = 20;

/// The reader accepts all that the writer allows if it is complete, and has no refusal.
pub struct Verdict {
    pub refusals: Vec<Refusal>,
    /// There is proved to be no other.
    pub is_complete: bool,
}

pub fn verdict(writer: &Bundle, reader: &Bundle) -> Verdict {
    let mut verdict = Verdict {
        refusals: Vec::new(),
        is_complete: false,
    };
    let mut rest = Some(reader.clone());
    for _ in 0..MAX_ROUNDS {
        let Some(lenient) = rest.take() else { break };
        let (writer, reader) = (writer.clone(), reader.clone());
        match prover::in_time(move || round(&writer, &reader, &lenient)) {
            Some(Round::Refused(refusal, next)) => {
                verdict.refusals.push(refusal);
                rest = next;
            }
            Some(Round::Included) => verdict.is_complete = true,
            Some(Round::Undecided) | None => {}
        }
    }
    verdict
}

enum Round {
    Included,
    /// With a reader that no longer refuses for that reason, if one can be made.
    Refused(Refusal, Option<Bundle>),
    Undecided,
}

/// `lenient` is the reader without the demands that earlier rounds found unmet. Tries the quick ways first.
fn round(writing: &Bundle, reading: &Bundle, lenient: &Bundle) -> Round {
    let pair = Pair::new(writing, lenient);
    let (writer, reader) = (pair.writer(), pair.reader());
    for (effort, gaps) in [
        (Effort::Quick, Gaps::Refused),
        (Effort::Thorough, Gaps::Allowed),
    ] {
        let inclusion = Inclusion::new(&pair, effort);
        if inclusion.holds(&[writer], reader) {
            return Round::Included;
        }
        let Some(fault) = Search::new(&pair, &inclusion, gaps).fault(writer, reader) else {
            continue;
        };
        // To drop a demand may also narrow a schema, as when `not` refers to it.
        let real = Pair::new(writing, reading);
        if real.accepts(real.reader(), &fault.value) == Some(true) {
            return Round::Undecided;
        }
        let next = relaxed(writing, lenient, &fault);
        return Round::Refused(fault.into_refusal(&pair), next);
    }
    Round::Undecided
}
