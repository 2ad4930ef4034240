//! Finds the aliases of an enum's variants, and its catch-all variant.

use std::collections::BTreeSet;

use outbox_contract::shape::{Alt, Style};
use serde_json::Value;

use super::{Correction, Outcome, Probe, UNKNOWN};
use crate::error::Result;

impl Probe<'_> {
    pub(super) fn variants(&mut self, aliases: &BTreeSet<String>) -> Result<()> {
        let alts = self.model.alts(self.site.node).iter().enumerate();
        let variants: Vec<_> = alts
            .filter_map(|(index, alt)| match alt {
                Alt::Const(name @ Value::String(_), at) => Some((index, name, at)),
                _ => None,
            })
            .collect();
        let Some(&(first, ..)) = variants.first() else {
            return Ok(());
        };
        let Some(base) = self.base(first, Style::Plain)? else {
            return Ok(());
        };
        let unknown = self.outcome(&base, |value| *value = UNKNOWN.into())?;
        for name in [UNKNOWN]
            .into_iter()
            .chain(aliases.iter().map(String::as_str))
        {
            let outcome = self.outcome(&base, |value| *value = name.into())?;
            if outcome == Outcome::Refused
                || (name != UNKNOWN && outcome == unknown)
                || variants.iter().any(|variant| variant.1 == name)
            {
                continue;
            }
            let mut same = Vec::new();
            for &(_, variant, at) in &variants {
                if self.outcome(&base, |value| *value = variant.clone())? == outcome {
                    same.push((variant.clone(), at.clone()));
                }
            }
            // If the code does not write the site back, several variants look the same and nothing is learned.
            if let (Some((variant, at)), false) = (
                same.pop(),
                outcome == Outcome::Wrote(None) && !same.is_empty(),
            ) {
                self.corrections.push(if name == UNKNOWN {
                    Correction::Other { at, variant }
                } else {
                    Correction::Alias {
                        at,
                        keyword: "x-variant-aliases",
                        name: name.to_owned(),
                    }
                });
            }
        }
        Ok(())
    }
}
