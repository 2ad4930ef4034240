//! What happens when one side's payloads meet the other side's reader. No I/O.
//!
//! It knows nothing of old and new: whether a mismatch matters depends on the direction, which is the gate's to say.

mod at;
mod choice;
mod flattened;
mod list;
mod mismatch;
mod object;
mod scalar;

use std::collections::HashMap;
use std::rc::Rc;

pub use mismatch::{Kind, Mismatch};
use serde_json::Value;

use self::at::At;
use self::mismatch::{one_for_each_cause, refuses_all, refuses_some};
use crate::prover;
use crate::shape::{Alt, EVERY_KIND, Id, Model};

/// Types nested deeper than this are undecided.
pub const MAX_DEPTH: usize = 256;

/// It recurses for each level of a type, so deep types need more stack than a main thread has.
pub fn mismatches(writer: &Model, reader: &Model) -> Vec<Mismatch> {
    let mut comparison = Comparison {
        writer,
        reader,
        done: HashMap::new(),
        order: Vec::new(),
        open: HashMap::new(),
    };
    comparison.places(writer.root, reader.root).to_vec()
}

struct Comparison<'m> {
    writer: &'m Model,
    reader: &'m Model,
    done: HashMap<(Id, Id), Rc<[Mismatch]>>,
    order: Vec<(Id, Id)>,
    /// The pairs being compared, and whether recursion has assumed each to match.
    open: HashMap<(Id, Id), bool>,
}

impl Comparison<'_> {
    fn places(&mut self, written: Id, read: Id) -> Rc<[Mismatch]> {
        let pair = (written, read);
        if let Some(done) = self.done.get(&pair) {
            return done.clone();
        }
        if let Some(assumed) = self.open.get_mut(&pair) {
            *assumed = true;
            return Rc::new([]);
        }
        let at = At {
            writer: self.writer,
            reader: self.reader,
            written,
            alt: 0,
            read,
        };
        if self.open.len() > MAX_DEPTH {
            return Rc::new([at.mismatch(Kind::Undecided, None)]);
        }
        self.open.insert(pair, false);
        let start = self.order.len();
        let found: Rc<[Mismatch]> = self.alternatives(at).into();
        // What was concluded from a wrong assumption is forgotten.
        if self.open.remove(&pair) == Some(true) && refuses_some(&found) {
            for doubtful in self.order.split_off(start) {
                if self
                    .done
                    .get(&doubtful)
                    .is_some_and(|found| !refuses_some(found))
                {
                    self.done.remove(&doubtful);
                }
            }
        }
        self.order.push(pair);
        self.done.insert(pair, found.clone());
        found
    }

    fn alternatives(&mut self, at: At) -> Vec<Mismatch> {
        let reads_anything = at.read_alts().iter().any(|alt| matches!(alt, Alt::Any));
        let mut found = Vec::new();
        let mut always = true;
        for (alt, shape) in at.writer.alts(at.written).iter().enumerate() {
            let at = At { alt, ..at };
            let own = if matches!(shape, Alt::Any) && !reads_anything {
                Vec::from_iter(self.any_value(at))
            } else {
                choice::choose(at, &mut |written, read| self.places(written, read))
            };
            always &= refuses_all(&own);
            found.extend(own);
        }
        if !refuses_some(&found) && !constraints_hold(at) {
            found.push(at.mismatch(Kind::Undecided, None));
        }
        found
            .iter_mut()
            .for_each(|mismatch| mismatch.always &= always);
        one_for_each_cause(found)
    }

    /// The writer writes any JSON value, and the reader is more particular.
    fn any_value(&mut self, at: At) -> Option<Mismatch> {
        let found = self.places(EVERY_KIND, at.read);
        let refusal = found
            .iter()
            .min_by_key(|mismatch| (!mismatch.kind.refuses(), mismatch.kind != Kind::Type))?;
        Some(at.mismatch(Kind::Type, refusal.example.clone()))
    }
}

/// Whether the writer keeps to those of the reader's constraints that no shape expresses.
fn constraints_hold(at: At) -> bool {
    let (writes, reads) = (&at.writer.nodes[at.written], &at.reader.nodes[at.read]);
    let same_in_writer = |rule: &Value| {
        writes.constraints.contains(rule)
            && !rule.to_string().contains("Ref\"")
            && !rule.to_string().contains("$ref")
    };
    reads.constraints.iter().all(same_in_writer)
        || prover::covers_at(
            (&at.reader.schema, &reads.pointer),
            (&at.writer.schema, &writes.pointer),
        )
}
