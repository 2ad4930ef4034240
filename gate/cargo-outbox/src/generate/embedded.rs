//! The fields of a struct that is written as JSON inside a string.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use outbox_contract::behaviour::dictionary::{ALL, INSIDE};
use outbox_contract::behaviour::{Embedded, Member};
use outbox_contract::json::{child, compact, same_scalar, with_member};
use serde_json::{Value, json};

use crate::discover::{Answer, Code};
use crate::error::Result;

/// How many fields of one document are looked for, and how deep.
const MAX_FIELDS: usize = 64;
const MAX_DEPTH: usize = 4;
const UNKNOWN: &str = "no such field";

/// The string at `path` of a payload.
pub struct Text<'a> {
    pub code: &'a mut Code,
    pub payload: &'a Value,
    pub path: &'a str,
}

impl Text<'_> {
    /// A document that the code takes, built from serde's complaints about missing fields.
    pub fn document(&mut self) -> Result<Option<Value>> {
        let document = self.complete(json!({}), "")?;
        Ok((document != json!({}) && self.refusal(&document)?.is_none()).then_some(document))
    }

    /// `names` may name the fields that are not written while they are empty.
    pub fn observe(&mut self, mut document: Value, names: &BTreeSet<String>) -> Result<Embedded> {
        let mut fields = BTreeMap::new();
        let mut pending = VecDeque::from([String::new()]);
        while let Some(parent) = pending.pop_front() {
            let stranger = with_member(&document, &child(&parent, UNKNOWN), Some(&nonsense()));
            let answer = self.again(&stranger)?;
            let denies_unknown = answer.is_none();
            // A map has no fields.
            if answer.is_some_and(|again| again.pointer(&child(&parent, UNKNOWN)).is_some()) {
                continue;
            }
            let written = self.again(&document)?.unwrap_or_default();
            let own = written.pointer(&parent).and_then(Value::as_object);
            let own: BTreeSet<_> = own.into_iter().flat_map(|members| members.keys()).collect();
            for name in own
                .iter()
                .copied()
                .chain(names.iter().filter(|name| !own.contains(name)))
            {
                let at = child(&parent, name);
                if fields.len() >= MAX_FIELDS
                    || !own.contains(name) && !self.is_field(&document, &at)?
                {
                    continue;
                }
                let value = match written.pointer(&at).filter(|value| !value.is_null()) {
                    // A default may come from the clock.
                    Some(value) if value.is_object() || document.pointer(&at).is_some() => {
                        Some(value.clone())
                    }
                    _ => self.value(&document, &at)?,
                };
                let Some(value) = value else { continue };
                document = with_member(&document, &at, Some(&value));
                if value.is_object() && at.matches('/').count() < MAX_DEPTH {
                    pending.push_back(at.clone());
                }
                let member = self.member(&document, &at)?;
                fields.insert(
                    at,
                    Member {
                        denies_unknown,
                        ..member
                    },
                );
            }
        }
        Ok(Embedded {
            example: compact(&document),
            fields,
        })
    }

    fn is_field(&mut self, document: &Value, at: &str) -> Result<bool> {
        let reason = self.refusal(&with_member(document, at, Some(&nonsense())))?;
        Ok(reason.is_some_and(|reason| !reason.starts_with("unknown field")))
    }

    /// A value that comes back at `at`.
    fn value(&mut self, document: &Value, at: &str) -> Result<Option<Value>> {
        let nested = self.complete(with_member(document, at, Some(&json!({}))), at)?;
        let values = INSIDE.iter().chain(nested.pointer(at)).chain(ALL.iter());
        for value in values.filter(|value| !value.is_null()) {
            let again = self.again(&with_member(document, at, Some(value)))?;
            if let Some(again) = again.as_ref().and_then(|again| again.pointer(at)) {
                return Ok(Some(again.clone()));
            }
        }
        Ok(None)
    }

    fn member(&mut self, document: &Value, at: &str) -> Result<Member> {
        let without = self.again(&with_member(document, at, None))?;
        let mut member = Member {
            required: without.is_none(),
            omitted: without.is_some_and(|again| again.pointer(at).is_none()),
            ..Member::default()
        };
        for value in INSIDE.iter() {
            match self.again(&with_member(document, at, Some(value)))? {
                Some(again)
                    if again
                        .pointer(at)
                        .is_some_and(|again| same_scalar(value, again)) =>
                {
                    member.keeps.push(value.clone())
                }
                Some(again) if !again.pointer(at).is_some_and(Value::is_object) => {
                    member.reads.push(value.clone())
                }
                _ => {}
            }
        }
        Ok(member)
    }

    /// Adds the fields that the object at `parent` lacks.
    fn complete(&mut self, mut document: Value, parent: &str) -> Result<Value> {
        for _ in 0..MAX_FIELDS {
            let reason = self.refusal(&document)?;
            let Some(at) = reason
                .as_deref()
                .and_then(missing)
                .map(|name| child(parent, name))
            else {
                break;
            };
            // The complaint may be about an outer object.
            let tried = self.refusal(&with_member(&document, &at, Some(&nonsense())))?;
            if document.pointer(&at).is_some()
                || tried == reason
                || tried.is_some_and(|tried| tried.starts_with("unknown field"))
            {
                break;
            }
            for value in [json!(1), json!({}), json!([])].iter().chain(ALL.iter()) {
                document = with_member(&document, &at, Some(value));
                if self
                    .refusal(&document)?
                    .is_none_or(|reason| missing(&reason).is_some())
                {
                    break;
                }
            }
            if document.pointer(&at).is_some_and(Value::is_object)
                && at.matches('/').count() < MAX_DEPTH
            {
                document = self.complete(document, &at)?;
            }
        }
        Ok(document)
    }

    fn ask(&mut self, document: &Value) -> Result<Answer> {
        let mut payload = self.payload.clone();
        if let Some(slot) = payload.pointer_mut(self.path) {
            *slot = compact(document).into();
        }
        self.code.read(&payload)
    }

    /// The document as the code writes it again.
    fn again(&mut self, document: &Value) -> Result<Option<Value>> {
        let written = self.ask(document)?.written();
        Ok(written.and_then(|written| parsed(written.pointer(self.path)?)))
    }

    /// A refusal elsewhere is about another value.
    fn refusal(&mut self, document: &Value) -> Result<Option<String>> {
        Ok(match self.ask(document)? {
            Answer::Refused { path, reason, .. } if self.path.starts_with(&path) => Some(reason),
            _ => None,
        })
    }
}

/// The object that a string holds.
pub fn parsed(text: &Value) -> Option<Value> {
    serde_json::from_str(text.as_str()?)
        .ok()
        .filter(Value::is_object)
}

fn missing(reason: &str) -> Option<&str> {
    Some(reason.split_once("missing field `")?.1.split_once('`')?.0)
}

fn nonsense() -> Value {
    json!([[[[]]], 1])
}
