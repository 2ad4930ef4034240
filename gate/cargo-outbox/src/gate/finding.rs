//! One thing that the gate has to say.

use std::collections::BTreeSet;
use std::hash::Hash;

use outbox_contract::compatibility::Direction;
use outbox_contract::contract::EventVersion;
use outbox_contract::json::child;
use serde::Serialize;
use serde_json::Value;

use crate::consumers::Consumer;
use crate::discover::Location;

/// The fix that every break has.
pub const NEW_VERSION: &str = "run `cargo outbox bump` to make it a new version";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Breaking,
    Warning,
    Info,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub event: String,
    pub version: Option<u32>,
    pub rule: &'static str,
    pub severity: Severity,
    pub direction: Option<Direction>,
    pub path: String,
    pub message: String,
    pub fix: String,
    pub example: Option<Value>,
    /// The reason of the waiver that lets it pass.
    pub waived: Option<String>,
    /// What a waiver must name to let it pass.
    pub change: BTreeSet<String>,
    /// The known consumers of its event.
    pub consumers: Vec<Consumer>,
    /// The edited type, if other events may have it too.
    #[serde(skip)]
    pub shared: Option<SharedType>,
    /// All that is lost, where the message names only the first of it.
    #[serde(skip)]
    pub evidence: Vec<String>,
    /// Comparing the shapes raised it.
    #[serde(skip)]
    pub from_shapes: bool,
    /// The path under its new name.
    #[serde(skip)]
    pub moved_to: Option<String>,
    /// In a plain schema, the path with `*` for each index and made-up name.
    #[serde(skip)]
    pub pattern: Option<String>,
    /// Into the new schema, to find the Rust source by.
    #[serde(skip)]
    pub pointer: String,
    #[serde(skip)]
    pub location: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SharedType {
    pub name: String,
    /// Which of its fields, or nothing for the type itself.
    pub part: String,
    /// Tells apart the edits of two types that have one name.
    pub gist: BTreeSet<String>,
}

impl Finding {
    pub fn new(
        id: &EventVersion,
        severity: Severity,
        rule: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            event: id.name.clone(),
            version: Some(id.version).filter(|version| *version > 0),
            rule,
            severity,
            direction: None,
            path: String::new(),
            message: message.into(),
            fix: fix.into(),
            example: None,
            waived: None,
            change: BTreeSet::new(),
            consumers: Vec::new(),
            shared: None,
            evidence: Vec::new(),
            from_shapes: false,
            moved_to: None,
            pattern: None,
            pointer: String::new(),
            location: None,
        }
    }

    pub fn at(self, path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            ..self
        }
    }

    pub fn shown_by(self, direction: Direction, example: Option<Value>) -> Self {
        Self {
            direction: Some(direction),
            example,
            ..self
        }
    }

    pub fn id(&self) -> EventVersion {
        EventVersion {
            name: self.event.clone(),
            version: self.version.unwrap_or(0),
        }
    }

    /// The same for all that come from one edit of a type that their events share.
    pub fn cause(&self) -> Option<impl Eq + Hash> {
        Some((
            self.shared.as_ref()?,
            self.rule,
            self.direction,
            self.severity,
            &self.waived,
        ))
    }

    /// Whether one path leads to the other, with `*` for any name.
    pub fn overlaps(&self, path: &str) -> bool {
        let leads = |own: &String| {
            own.split('/')
                .zip(path.split('/'))
                .all(|(own, other)| own == other || own == "*" || other == "*")
        };
        leads(&self.path) || self.moved_to.iter().chain(&self.pattern).any(leads)
    }
}

/// Adds the findings that none of the earlier ones accounts for.
pub fn add_unexplained(findings: &mut Vec<Finding>, more: Vec<Finding>) {
    for finding in more {
        let explains = |other: &Finding| {
            other.id() == finding.id()
                && other.direction == Some(Direction::Backward)
                && other.overlaps(&finding.path)
        };
        if !findings.iter().any(explains) {
            findings.push(finding);
        }
    }
}

/// serde reports a missing field at the struct that lacks it.
pub fn refused_path(path: &str, reason: &str) -> String {
    reason.strip_prefix("missing field `").map_or_else(
        || path.to_owned(),
        |name| child(path, name.trim_end_matches('`')),
    )
}

/// A path for use in a sentence.
pub fn place(path: &str) -> String {
    if path.is_empty() {
        "the payload".to_owned()
    } else {
        format!("`{path}`")
    }
}
