//! One way in which a reader refuses or changes what a writer writes.

use std::collections::HashMap;

use serde_json::Value;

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
    MissingField,
    /// The reader needs a field that is not always written.
    OmittedField,
    /// The reader needs a variant of a flattened enum, and at times none is written.
    OmittedVariant,
    /// The reader takes no entry of a map with integer keys.
    UnreadableKeys,
    /// The reader refuses an unknown field.
    UnknownField,
    /// Two written fields are one field and its alias.
    DuplicateField,
    Undecided,
    /// A number is rounded.
    Precision,
    /// A set drops repeated items.
    DuplicateItems,
    /// The reader takes the variant for its catch-all.
    CatchAll,
    /// An untagged enum tries a poorer variant first.
    Shadowed,
    /// A field is written and ignored.
    IgnoredField,
    /// A field is read if present, and never written.
    DefaultedField,
}

impl Kind {
    pub fn refuses(self) -> bool {
        !self.loses() && self != Self::DefaultedField
    }

    pub(super) fn loses(self) -> bool {
        matches!(
            self,
            Self::Precision
                | Self::DuplicateItems
                | Self::CatchAll
                | Self::Shadowed
                | Self::IgnoredField
        )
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
    pub(super) always: bool,
}

pub fn refuses_some(found: &[Mismatch]) -> bool {
    found.iter().any(|mismatch| mismatch.kind.refuses())
}

pub fn refuses_all(found: &[Mismatch]) -> bool {
    found.iter().any(|mismatch| mismatch.always)
}

/// A type that is used twice, or a field that is flattened beside each variant, has changed only once.
pub fn one_for_each_cause(found: Vec<Mismatch>) -> Vec<Mismatch> {
    let here = |mismatch: &Mismatch, kind| mismatch.kind == kind && mismatch.path.is_empty();
    let retyped = found.iter().any(|mismatch| here(mismatch, Kind::Type));
    let mut kept: Vec<Mismatch> = Vec::new();
    let mut seen = HashMap::new();
    for mismatch in found {
        let names = matches!(
            mismatch.kind,
            Kind::Variant | Kind::CatchAll | Kind::Tagging
        ) && mismatch.path.is_empty();
        if retyped && mismatch.kind != Kind::Type && mismatch.path.is_empty() {
            continue;
        }
        if names && let Some(first) = kept.iter_mut().find(|first| here(first, mismatch.kind)) {
            if !first.written.contains(&mismatch.written) {
                first.written = format!("{}, {}", first.written, mismatch.written);
            }
            continue;
        }
        let depth = |mismatch: &Mismatch| mismatch.path.matches('/').count();
        let index = *seen
            .entry((mismatch.kind, mismatch.pointers.clone()))
            .or_insert(kept.len());
        match kept.get_mut(index) {
            None => kept.push(mismatch),
            Some(first) if depth(&mismatch) < depth(first) => *first = mismatch,
            Some(_) => {}
        }
    }
    kept
}
