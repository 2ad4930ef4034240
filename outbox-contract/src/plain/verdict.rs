//! Tries the quick ways to a verdict before the slow ones.

use super::bundle::Bundle;
use super::counterexample::{Refusal, Search};
use super::inclusion::{Effort, Inclusion};
use super::instance::Gaps;
use super::pair::Pair;

pub enum Verdict {
    /// The reader accepts all that the writer allows.
    Included,
    Refused(Refusal),
    Undecided,
}

pub fn verdict(writer: &Bundle, reader: &Bundle) -> Verdict {
    let pair = Pair::new(writer, reader);
    let (writer, reader) = (pair.writer(), pair.reader());
    let quick = Inclusion::new(&pair, Effort::Quick);
    if quick.holds(&[writer], reader) {
        return Verdict::Included;
    }
    if let Some(refusal) = Search::new(&pair, &quick, Gaps::Refused).refusal(writer, reader) {
        return Verdict::Refused(refusal);
    }
    let thorough = Inclusion::new(&pair, Effort::Thorough);
    if thorough.holds(&[writer], reader) {
        return Verdict::Included;
    }
    Search::new(&pair, &thorough, Gaps::Allowed)
        .refusal(writer, reader)
        .map_or(Verdict::Undecided, Verdict::Refused)
}
