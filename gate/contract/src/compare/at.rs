//! Where a comparison stands.

use std::rc::Rc;

use serde_json::Value;

use super::mismatch::{Kind, Mismatch};
use crate::shape::{Alt, Id, Model, Slot, Style};

/// Compares a place of the writer with one of the reader, a level further down.
pub type Recurse<'a> = dyn FnMut(Id, Id) -> Rc<[Mismatch]> + 'a;

/// One alternative of the writer, at its place, against a place of the reader.
#[derive(Clone, Copy)]
pub struct At<'m> {
    pub writer: &'m Model,
    pub reader: &'m Model,
    pub written: Id,
    pub alt: usize,
    pub read: Id,
}

impl<'m> At<'m> {
    pub fn written_alt(self) -> &'m Alt {
        &self.writer.alts(self.written)[self.alt]
    }

    pub fn read_alts(self) -> &'m [Alt] {
        self.reader.alts(self.read)
    }

    /// A value of the writer's alternative.
    pub fn example(self, style: Style) -> Option<Value> {
        self.writer.instance_of(self.written, self.alt, style)
    }

    /// A value of the writer's alternative, with `value` in the slot.
    pub fn example_with(self, slot: &Slot, value: Value) -> Option<Value> {
        self.writer.wrap(self.written, self.alt, slot, value)
    }

    /// A mismatch of the place itself.
    pub fn mismatch(self, kind: Kind, example: Option<Value>) -> Mismatch {
        Mismatch {
            kind,
            path: String::new(),
            variant: None,
            written: self.writer.describe(self.written),
            read: self.reader.describe(self.read),
            pointers: (
                self.writer.nodes[self.written].pointer.clone(),
                self.reader.nodes[self.read].pointer.clone(),
            ),
            example,
            always: false,
        }
    }

    /// The mismatches inside one slot, as mismatches of what holds it.
    pub fn lift(
        self,
        inside: &[Mismatch],
        slot: &Slot,
        step: &str,
        always_there: bool,
    ) -> Vec<Mismatch> {
        let lift = |inner: &Mismatch| Mismatch {
            path: format!("{step}{}", inner.path),
            example: inner
                .example
                .clone()
                .and_then(|value| self.example_with(slot, value)),
            always: inner.always && always_there,
            ..inner.clone()
        };
        inside.iter().map(lift).collect()
    }
}
