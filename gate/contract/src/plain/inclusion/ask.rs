//! What the prover is asked where no rule applies.

use serde_json::{Value, json};

use super::{Effort, Inclusion, MAX_STEPS};
use crate::plain::budget::spend;
use crate::plain::dialect::Holds;
use crate::plain::pair::is_recursive;
use crate::plain::parts::{Parts, subjects};
use crate::prover;

const MAX_PROOFS: usize = 60;
/// On recursive schemas the prover's time grows exponentially.
const MAX_RECURSIVE_BYTES: usize = 600;

impl<'p> Inclusion<'p> {
    pub(super) fn ask_about(&self, writer: &Parts<'p>, reader: &Value, keyword: &str) -> bool {
        self.ask(writer, &demand(reader, keyword))
    }

    /// Gives the prover a demand of the reader: first without the members that it does not name.
    pub(super) fn ask(&self, writer: &Parts<'p>, demand: &Value) -> bool {
        if self.effort == Effort::Quick || !spend(&self.proofs, MAX_PROOFS + self.spare_proofs()) {
            return false;
        }
        let demand = self.pair.document(demand.clone());
        let text = demand.to_string();
        let whole: Vec<_> = writer.given().iter().copied().cloned().collect();
        let mut trimmed = whole.clone();
        let members = trimmed
            .iter_mut()
            .filter_map(|part| part.get_mut("properties")?.as_object_mut());
        for (name, schema) in members.flatten() {
            if !text.contains(&Value::from(name.as_str()).to_string()) {
                *schema = json!(true);
            }
        }
        let mut tries = vec![trimmed, whole];
        tries.dedup();
        tries.into_iter().any(|mut parts| {
            parts.push(json!(true));
            let writer = self.pair.document(json!({"allOf": parts}));
            let is_small = text.len() + writer.to_string().len() <= MAX_RECURSIVE_BYTES;
            (is_small || !(is_recursive(&demand) || is_recursive(&writer)))
                && prover::covers_with_formats(&demand, &writer)
        })
    }

    /// The root always gets its turn.
    fn spare_proofs(&self) -> usize {
        if self.depth.get() == 1 { MAX_STEPS } else { 0 }
    }
}

/// Gives the prover one keyword, and those of the writer that bear on the same kind of value.
pub fn ask_locally(writer: &Parts, keyword: &str, value: &Value) -> bool {
    let bears = |own: &str| {
        Holds::of(own) == Holds::Data
            && own != "$ref"
            && subjects(own)
                .iter()
                .any(|kind| subjects(keyword).contains(kind))
    };
    let parts = writer.all.iter().map(|part| only(part, &bears));
    let parts: Vec<_> = parts.chain([json!(true)]).collect();
    prover::covers_with_formats(&json!({keyword: value}), &json!({"allOf": parts}))
}

/// A keyword of the reader, with those that its meaning depends on.
fn demand(reader: &Value, keyword: &str) -> Value {
    let companions: &[&str] = match keyword {
        "unevaluatedProperties" | "unevaluatedItems" => return reader.clone(),
        "additionalProperties" => &["properties", "patternProperties"],
        "items" => &["prefixItems"],
        "if" => &["then", "else"],
        "contains" => &["minContains", "maxContains"],
        _ => &[],
    };
    only(reader, &|own| own == keyword || companions.contains(&own))
}

fn only(schema: &Value, keep: &dyn Fn(&str) -> bool) -> Value {
    let Value::Object(keywords) = schema else {
        return schema.clone();
    };
    let kept = keywords.iter().filter(|(keyword, _)| keep(keyword));
    kept.map(|(keyword, value)| (keyword.clone(), value.clone()))
        .collect()
}
