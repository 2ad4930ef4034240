//! Learns what schemars leaves out or gets wrong, by sending payloads to the real code.
//!
//! A site is one place in a payload. Each probe changes the value at one site, and compares the code's answers.

mod bounds;
mod map_keys;
mod objects;
mod variants;

use std::collections::BTreeSet;

use outbox_contract::shape::{Alt, Model, Object, Site, Style};
use serde_json::Value;

use super::correction::Correction;
use super::repair::repair;
use super::tidy::{Example, Schemas};
use crate::discover::{Answer, Code, Sources};
use crate::error::Result;

/// A name that no type knows.
pub const UNKNOWN: &str = "outbox probe";
/// A map's keys must be known before its values can be reached.
const MAX_NESTED_MAPS: usize = 4;

/// Every name that the source gives to `alias` and to `content`.
#[derive(Clone, Debug)]
pub struct Names {
    pub aliases: BTreeSet<String>,
    pub contents: BTreeSet<String>,
    /// What `#[schemars(skip)]` may hide.
    pub skipped: BTreeSet<String>,
}

impl Names {
    pub fn of(sources: &Sources) -> Self {
        Self {
            aliases: sources.values_of("alias"),
            contents: sources.values_of("content"),
            skipped: sources.skipped(),
        }
    }
}

/// Probes every site, and corrects the schemas.
pub fn learn(
    code: &mut Code,
    schemas: &mut Schemas,
    examples: &[Example],
    names: &Names,
) -> Result<()> {
    for _ in 0..MAX_NESTED_MAPS {
        #[expect(
            clippy::redundant_closure_for_method_calls,
            reason = "the method alone is not general over lifetimes"
        )]
        let corrections = each_site(code, schemas, examples, |probe| probe.map_keys())?;
        if corrections.is_empty() {
            break;
        }
        corrections
            .iter()
            .for_each(|correction| correction.record(schemas));
    }
    let corrections = each_site(code, schemas, examples, |probe| {
        probe.bounds()?;
        probe.variants(&names.aliases)?;
        probe.objects(names)
    })?;
    corrections
        .iter()
        .for_each(|correction| correction.record(schemas));
    Ok(())
}

/// Runs `ask` at every site of the schema, and collects the corrections.
fn each_site(
    code: &mut Code,
    schemas: &Schemas,
    examples: &[Example],
    ask: impl Fn(&mut Probe) -> Result<()>,
) -> Result<Vec<Correction>> {
    let mut model =
        Model::new(schemas.reads.clone()).map_err(|unfit| unfit.in_file(String::new()))?;
    examples
        .iter()
        .for_each(|example| model.learn(&example.payload));
    // A refusal means something only if the code accepts some other payload.
    let Some(plain) = model.instance(model.root, Style::Plain) else {
        return Ok(Vec::new());
    };
    let Some(plain) = repair(&model, plain, |payload| code.read(payload))? else {
        return Ok(Vec::new());
    };
    model.learn(&plain);
    let mut corrections = Vec::new();
    for site in model.sites() {
        ask(&mut Probe {
            code,
            model: &model,
            path: site.path(),
            site: &site,
            corrections: &mut corrections,
        })?;
    }
    Ok(corrections)
}

struct Probe<'a> {
    code: &'a mut Code,
    model: &'a Model,
    site: &'a Site,
    path: String,
    corrections: &'a mut Vec<Correction>,
}

/// What the code made of the value at the site.
#[derive(PartialEq)]
enum Outcome {
    Refused,
    Unwritable,
    Wrote(Option<Value>),
}

impl<'a> Probe<'a> {
    /// A payload that the code takes, with a value of this alternative at the site.
    fn base(&mut self, alt: usize, style: Style) -> Result<Option<Value>> {
        let payload = self
            .model
            .instance_of(self.site.node, alt, style)
            .and_then(|value| self.model.embed(self.site, value));
        let Some(payload) = payload else {
            return Ok(None);
        };
        Ok(
            repair(self.model, payload, |payload| self.code.read(payload))?
                .filter(|payload| payload.pointer(&self.path).is_some()),
        )
    }

    /// Sends `base` to the code, with `edit` applied to the value at the site.
    fn ask(&mut self, base: &Value, edit: impl FnOnce(&mut Value)) -> Result<Answer> {
        let mut payload = base.clone();
        payload.pointer_mut(&self.path).map(edit);
        self.code.read(&payload)
    }

    fn outcome(&mut self, base: &Value, edit: impl FnOnce(&mut Value)) -> Result<Outcome> {
        Ok(match self.ask(base, edit)? {
            Answer::Refused { .. } => Outcome::Refused,
            Answer::Read { written: None, .. } => Outcome::Unwritable,
            Answer::Read {
                written: Some(written),
                ..
            } => Outcome::Wrote(written.pointer(&self.path).cloned()),
        })
    }

    fn objects_here(&self) -> impl Iterator<Item = (usize, &'a Object)> + use<'a> {
        let alts = self.model.alts(self.site.node).iter().enumerate();
        alts.filter_map(|(index, alt)| {
            if let Alt::Object(object) = alt {
                Some((index, object))
            } else {
                None
            }
        })
    }
}
