//! What happens when one side's payloads meet the other side's reader. No I/O.
//!
//! It knows nothing of old and new: whether a mismatch matters depends on the direction, which is the gate's to say.

mod choice;
mod list;
mod object;
mod scalar;

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use crate::prover;
use crate::shape::{Alt, EVERY_KIND, Id, Model, Slot};

/// Types nested deeper than this are undecided.
const MAX_DEPTH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Another kind of JSON value.
    Type,
    Null,
    Integer,
    Float,
    Text,
    Length,
    MapKey,
    /// The reader has no such variant.
    Variant,
    /// The reader has the variant, with another tagging or with other data.
    Tagging,
    /// The reader needs a field that is never written.
    Absent,
    /// The reader needs a field that is not always written.
    Omitted,
    /// The reader refuses an unknown field.
    Stranger,
    /// Two written fields are one field and its alias.
    Twice,
    Undecided,
    /// A number is rounded.
    Precision,
    /// A set drops repeated items.
    Repeats,
    /// The reader takes the variant for its catch-all.
    Absorbed,
    /// An untagged enum tries a poorer variant first.
    Shadowed,
    /// A field is written and ignored.
    Dropped,
    /// A field is read if present, and never written.
    Starved,
}

impl Kind {
    pub fn refuses(self) -> bool {
        !self.loses() && self != Self::Starved
    }

    fn loses(self) -> bool {
        matches!(self, Self::Precision | Self::Repeats | Self::Absorbed | Self::Shadowed | Self::Dropped)
    }
}

#[derive(Clone)]
pub struct Mismatch {
    pub kind: Kind,
    /// `*` stands for any item or entry.
    pub path: String,
    /// The variant that the path goes through, where the path does not show it.
    pub variant: Option<String>,
    /// What each side has there, in words.
    pub written: String,
    pub read: String,
    /// Where each side's schema says so. Together with the kind, they identify the cause.
    pub pointers: (String, String),
    /// A payload of the writer that shows it.
    pub example: Option<Value>,
    /// Every value of the writer is refused.
    always: bool,
}

pub fn mismatches(writer: &Model, reader: &Model) -> Vec<Mismatch> {
    let mut comparison = Comparison { writer, reader, done: HashMap::new(), order: Vec::new(), open: HashMap::new() };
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

/// One alternative of the writer, at its place, against a place of the reader.
#[derive(Clone, Copy)]
struct At {
    node: Id,
    alt: usize,
    reader: Id,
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
        if self.open.len() > MAX_DEPTH {
            return Rc::new([self.mismatch(At { node: written, alt: 0, reader: read }, Kind::Undecided, None)]);
        }
        self.open.insert(pair, false);
        let start = self.order.len();
        let found: Rc<[Mismatch]> = self.alternatives(written, read).into();
        // What was concluded from a wrong assumption is forgotten.
        if self.open.remove(&pair) == Some(true) && found.iter().any(|mismatch| mismatch.kind.refuses()) {
            for doubtful in self.order.split_off(start) {
                if self.done.get(&doubtful).is_some_and(|found| !found.iter().any(|mismatch| mismatch.kind.refuses())) {
                    self.done.remove(&doubtful);
                }
            }
        }
        self.order.push(pair);
        self.done.insert(pair, found.clone());
        found
    }

    fn alternatives(&mut self, written: Id, read: Id) -> Vec<Mismatch> {
        let (writer, reader) = (self.writer, self.reader);
        let mut found = Vec::new();
        let mut always = true;
        for (alt, shape) in writer.alts(written).iter().enumerate() {
            let own = if matches!(shape, Alt::Any) && !reader.alts(read).iter().any(|alt| matches!(alt, Alt::Any)) {
                let spelled_out = self.places(EVERY_KIND, read);
                let refusal =
                    spelled_out.iter().min_by_key(|mismatch| (!mismatch.kind.refuses(), mismatch.kind != Kind::Type));
                let at = At { node: written, alt, reader: read };
                refusal.map(|mismatch| self.mismatch(at, Kind::Type, mismatch.example.clone())).into_iter().collect()
            } else {
                self.choose(At { node: written, alt, reader: read })
            };
            always &= own.iter().any(|mismatch| mismatch.always);
            found.extend(own);
        }
        let (writes, reads) = (&writer.nodes[written], &reader.nodes[read]);
        let self_evident = |rule: &Value| {
            writes.residue.contains(rule) && !rule.to_string().contains("Ref\"") && !rule.to_string().contains("$ref")
        };
        if !reads.residue.iter().all(self_evident)
            && !found.iter().any(|mismatch| mismatch.kind.refuses())
            && !prover::covers_at((&reader.schema, &reads.pointer), (&writer.schema, &writes.pointer))
        {
            found.push(self.mismatch(At { node: written, alt: 0, reader: read }, Kind::Undecided, None));
        }
        found.iter_mut().for_each(|mismatch| mismatch.always &= always);
        one_for_each_cause(found)
    }

    /// A mismatch of the place itself.
    fn mismatch(&self, at: At, kind: Kind, example: Option<Value>) -> Mismatch {
        Mismatch {
            kind,
            path: String::new(),
            variant: None,
            written: self.writer.describe(at.node),
            read: self.reader.describe(at.reader),
            pointers: (self.writer.nodes[at.node].pointer.clone(), self.reader.nodes[at.reader].pointer.clone()),
            example,
            always: false,
        }
    }

    /// The mismatches inside one slot, as mismatches of what holds it.
    fn inside(
        &mut self,
        at: At,
        (slot, step): (&Slot, &str),
        (written, read): (Id, Id),
        always_there: bool,
    ) -> Vec<Mismatch> {
        let found = self.places(written, read);
        let lift = |inner: &Mismatch| Mismatch {
            path: format!("{step}{}", inner.path),
            example: inner.example.clone().and_then(|value| self.writer.wrap(at.node, at.alt, slot, value)),
            always: inner.always && always_there,
            ..inner.clone()
        };
        found.iter().map(lift).collect()
    }
}

/// A type that is used twice, or a field that is flattened beside each variant, has changed only once.
fn one_for_each_cause(found: Vec<Mismatch>) -> Vec<Mismatch> {
    let here = |mismatch: &Mismatch, kind| mismatch.kind == kind && mismatch.path.is_empty();
    let retyped = found.iter().any(|mismatch| here(mismatch, Kind::Type));
    let mut kept: Vec<Mismatch> = Vec::new();
    let mut seen = HashMap::new();
    for mismatch in found {
        let names = matches!(mismatch.kind, Kind::Variant | Kind::Absorbed | Kind::Tagging) && mismatch.path.is_empty();
        if retyped && mismatch.kind != Kind::Type && mismatch.path.is_empty() {
            continue;
        }
        if let Some(first) = kept.iter_mut().find(|first| names && here(first, mismatch.kind)) {
            if !first.written.contains(&mismatch.written) {
                first.written = format!("{}, {}", first.written, mismatch.written);
            }
            continue;
        }
        let depth = |mismatch: &Mismatch| mismatch.path.matches('/').count();
        let index = *seen.entry((mismatch.kind, mismatch.pointers.clone())).or_insert(kept.len());
        match kept.get_mut(index) {
            None => kept.push(mismatch),
            Some(first) if depth(&mismatch) < depth(first) => *first = mismatch,
            Some(_) => {}
        }
    }
    kept
}
