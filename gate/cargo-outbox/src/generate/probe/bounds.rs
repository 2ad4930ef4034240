//! Finds the bounds that the schema declares and serde does not check.

use outbox_contract::json::integer;
use outbox_contract::shape::{Alt, Integers, Style};
use serde_json::Value;

use super::{Correction, Outcome, Probe};
use crate::error::Result;

impl Probe<'_> {
    pub(super) fn bounds(&mut self) -> Result<()> {
        let (model, node) = (self.model, self.site.node);
        let at = &model.nodes[node].pointer;
        let Some(keywords) = model
            .schema
            .pointer(at)
            .filter(|keywords| keywords.get("type").is_some())
        else {
            return Ok(());
        };
        let beyond = self.values_out_of_bounds(keywords);
        if beyond.is_empty() {
            return Ok(());
        }
        let Some(base) = self.base(0, Style::Plain)? else {
            return Ok(());
        };
        for value in beyond {
            if self.outcome(&base, |slot| *slot = value.clone())? != Outcome::Wrote(Some(value)) {
                return Ok(());
            }
        }
        self.corrections.push(Correction::Unenforced(at.clone()));
        Ok(())
    }

    /// Values of the site's type that its schema, `keywords`, forbids.
    fn values_out_of_bounds(&self, keywords: &Value) -> Vec<Value> {
        let (model, node) = (self.model, self.site.node);
        match model.alts(node).first() {
            Some(Alt::Integer(declared)) => {
                let typed = keywords["format"].as_str().and_then(Integers::of_format);
                typed
                    .into_iter()
                    .flat_map(|typed| [typed.min, 0, typed.max])
                    .filter(|number| !declared.admits(*number))
                    .map(integer)
                    .collect()
            }
            Some(Alt::Float(declared)) => [-1e30, 1e30]
                .into_iter()
                .filter(|number| !declared.admits(*number))
                .map(Value::from)
                .collect(),
            Some(Alt::Text(declared)) => {
                let texts = [String::new(), "some text".repeat(1000)].into_iter();
                texts
                    .filter(|text| declared.format.is_some() || !declared.admits(text))
                    .map(Value::from)
                    .collect()
            }
            Some(Alt::List(declared)) if declared.prefix.is_empty() && !declared.unique => {
                [declared.min.checked_sub(1), declared.max.checked_add(1)]
                    .into_iter()
                    .filter_map(|length| model.list_of(declared, length?))
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}
