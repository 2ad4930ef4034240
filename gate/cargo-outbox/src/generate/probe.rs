//! Learns from the real code what schemars leaves out: aliases, catch-all variants and the types of map keys.

use std::collections::BTreeSet;

use outbox_contract::json::{child, integer, split_last};
use outbox_contract::shape::{
    Alt, FORMATS, INTEGER_FORMATS, Integers, Keys, Label, Model, Object, Site, Style, Text,
};
use serde_json::{Value, json};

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
    // Without one payload that the code takes, a refusal would say nothing.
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

    fn map_keys(&mut self) -> Result<()> {
        for (alt, object) in self.objects_here() {
            let known = self
                .model
                .schema
                .pointer(&format!("{}/x-key-format", object.pointer))
                .is_some();
            let ([(keys, node)], true, false) =
                (object.entries.as_slice(), object.fields.is_empty(), known)
            else {
                continue;
            };
            let (Some(base), Some(value)) = (
                self.base(alt, Style::Plain)?,
                self.model.instance(*node, Style::Plain),
            ) else {
                continue;
            };
            let (at, here) = (object.pointer.clone(), self.path.clone());
            // The reason for which a key is refused. A refusal further down is about the value.
            let mut refusal = |key: &str| -> Result<Option<String>> {
                Ok(match self.ask(&base, |map| *map = json!({key: value}))? {
                    Answer::Refused { path, reason, .. }
                        if !path.starts_with(&format!("{}/", child(&here, key))) =>
                    {
                        Some(reason)
                    }
                    _ => None,
                })
            };
            let mut correction = None;
            match keys {
                Keys::Integer(_)
                    if refusal("1")?.is_some_and(|reason| {
                        reason.starts_with("invalid type: string")
                            || reason.starts_with("data did not match")
                    }) =>
                {
                    correction = Some(Correction::NoKeys(at));
                }
                Keys::Integer(integers) => {
                    for &(format, _, min, max) in INTEGER_FORMATS[..10]
                        .iter()
                        .filter(|known| (known.2 < 0) == (integers.min < 0))
                    {
                        let edge = if min < 0 {
                            min.to_string()
                        } else if max == i128::MAX {
                            u128::MAX.to_string()
                        } else {
                            max.to_string()
                        };
                        if refusal(&edge)?.is_none() {
                            correction = Some(Correction::KeyFormat {
                                at: at.clone(),
                                format,
                            });
                        }
                    }
                }
                Keys::Text(text) if *text == Text::ALL => {
                    let Some(reason) = refusal(UNKNOWN)? else {
                        continue;
                    };
                    // A doc comment on one variant is enough for schemars to forget an enum's names as keys.
                    if let Some(expected) =
                        reason.strip_prefix(&format!("unknown variant `{UNKNOWN}`"))
                    {
                        let names = expected
                            .split('`')
                            .skip(1)
                            .step_by(2)
                            .map(str::to_owned)
                            .collect();
                        correction = Some(Correction::KeyNames {
                            at: at.clone(),
                            names,
                        });
                    }
                    for (format, usual, odd) in FORMATS {
                        if correction.is_none()
                            && refusal(usual)?.is_none()
                            && refusal(odd)?.is_none()
                        {
                            correction = Some(Correction::KeyFormat {
                                at: at.clone(),
                                format,
                            });
                        }
                    }
                }
                Keys::Text(_) => {}
            }
            self.corrections.extend(correction);
        }
        Ok(())
    }

    fn bounds(&mut self) -> Result<()> {
        let (model, node) = (self.model, self.site.node);
        let at = &model.nodes[node].pointer;
        let Some(keywords) = model
            .schema
            .pointer(at)
            .filter(|keywords| keywords.get("type").is_some())
        else {
            return Ok(());
        };
        let beyond: Vec<Value> = match model.alts(node).first() {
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
        };
        let Some(base) = (if beyond.is_empty() {
            None
        } else {
            self.base(0, Style::Plain)?
        }) else {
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

    fn variants(&mut self, aliases: &BTreeSet<String>) -> Result<()> {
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
            // Nothing is learned from a place that is not written back.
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

    fn objects(&mut self, names: &Names) -> Result<()> {
        for (alt, object) in self
            .objects_here()
            .filter(|(_, object)| !object.fields.is_empty())
        {
            let label = self.model.label(&self.model.alts(self.site.node)[alt]);
            let tagged = matches!(label, Some(Label::Tag(_)));
            let model = self.model;
            let nullable: Vec<_> = object
                .fields
                .iter()
                .filter(|(_, field)| model.invalid_at(field.node, &Value::Null).is_none())
                .collect();
            if names.aliases.is_empty() && !tagged && object.closed.is_none() && nullable.is_empty()
            {
                continue;
            }
            let Some(base) = self.base(alt, Style::Full)? else {
                continue;
            };
            let with = |name: &str, value: Value| {
                let name = name.to_owned();
                move |object: &mut Value| {
                    drop(
                        object
                            .as_object_mut()
                            .map(|members| members.insert(name, value)),
                    )
                }
            };
            let usual = self.outcome(&base, |_| {})?;
            // A missing `Option` is `None`, unless a custom function reads it.
            for (name, field) in nullable {
                let absent = self.outcome(&base, |object| {
                    drop(object.as_object_mut().map(|members| members.remove(name)))
                })?;
                let null = self.outcome(&base, with(name, Value::Null))?;
                if null != Outcome::Refused
                    && if field.required {
                        absent == null
                    } else {
                        absent == Outcome::Refused
                    }
                {
                    self.corrections
                        .push(Correction::Required(field.pointer.clone(), !field.required));
                }
            }
            if let Some(closed) = &object.closed {
                let value = object
                    .fields
                    .keys()
                    .next()
                    .and_then(|name| base.pointer(&child(&self.path, name)))
                    .cloned();
                let refused = self.outcome(&base, with(UNKNOWN, value.unwrap_or_default()))?
                    == Outcome::Refused;
                // In an untagged enum, another variant may have taken it.
                if !refused && (tagged || self.objects_here().count() == 1) {
                    self.corrections.push(Correction::Open(closed.clone()));
                }
            } else if let Some((_, tag)) = object
                .fields
                .iter()
                .rfind(|(name, _)| self.model.tags(object).any(|tag| tag.0 == *name))
            {
                for name in names
                    .contents
                    .iter()
                    .filter(|name| !object.fields.contains_key(*name))
                {
                    if self.outcome(&base, with(name, json!(1)))? == Outcome::Refused
                        && self.outcome(&base, with(name, Value::Null))? == usual
                    {
                        self.corrections.push(Correction::NoContent {
                            at: split_last(&tag.pointer).0.to_owned(),
                            name: name.clone(),
                        });
                    }
                }
            }
            for alias in names
                .aliases
                .iter()
                .filter(|alias| !object.fields.contains_key(*alias))
            {
                // Beside its own field an alias is a duplicate, so a name that changes nothing is none.
                if self.outcome(&base, with(alias, Value::Null))? != usual
                    || self.objects_here().count() > 1
                {
                    self.field_of(alias, object, &base, &usual)?;
                }
            }
        }
        Ok(())
    }

    fn field_of(
        &mut self,
        alias: &str,
        object: &Object,
        base: &Value,
        usual: &Outcome,
    ) -> Result<()> {
        for (name, field) in &object.fields {
            let renamed = |to: &'_ str| {
                let to = to.to_owned();
                move |object: &mut Value| {
                    drop(object.as_object_mut().and_then(|members| {
                        members.remove(name).map(|value| members.insert(to, value))
                    }));
                }
            };
            if self.outcome(base, renamed(alias))? == *usual
                && self.outcome(base, renamed(UNKNOWN))? != *usual
            {
                self.corrections.push(Correction::Alias {
                    at: field.pointer.clone(),
                    keyword: "x-aliases",
                    name: alias.to_owned(),
                });
            }
        }
        Ok(())
    }
}
