//! Finds which fields of an object are required, whether unknown fields are refused, and the fields' aliases.

use outbox_contract::json::{child, split_last};
use outbox_contract::shape::{Label, Object, Style};
use serde_json::{Value, json};

use super::{Correction, Names, Outcome, Probe, UNKNOWN};
use crate::error::Result;

impl Probe<'_> {
    pub(super) fn objects(&mut self, names: &Names) -> Result<()> {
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
            let usual = self.outcome(&base, |_| {})?;
            for (name, field) in nullable {
                if self.is_required_wrong(&base, name, field.required)? {
                    self.corrections
                        .push(Correction::Required(field.pointer.clone(), !field.required));
                }
            }
            if let Some(closed) = &object.closed {
                // In an untagged enum, another variant may have accepted the unknown field.
                if self.accepts_unknown_field(object, &base)?
                    && (tagged || self.objects_here().count() == 1)
                {
                    self.corrections.push(Correction::Open(closed.clone()));
                }
            } else {
                self.refused_content(names, object, &base, &usual)?;
            }
            self.field_aliases(names, object, &base, &usual)?;
        }
        Ok(())
    }

    /// Whether the code contradicts the schema's `required` for a nullable field. A missing `Option` is `None`, unless
    /// a custom function reads the field.
    fn is_required_wrong(&mut self, base: &Value, name: &str, required: bool) -> Result<bool> {
        let absent = self.outcome(base, |object| {
            if let Some(members) = object.as_object_mut() {
                members.remove(name);
            }
        })?;
        let null = self.outcome(base, with(name, Value::Null))?;
        let contradicts = if required {
            absent == null
        } else {
            absent == Outcome::Refused
        };
        Ok(null != Outcome::Refused && contradicts)
    }

    fn accepts_unknown_field(&mut self, object: &Object, base: &Value) -> Result<bool> {
        let value = object
            .fields
            .keys()
            .next()
            .and_then(|name| base.pointer(&child(&self.path, name)))
            .cloned();
        Ok(self.outcome(base, with(UNKNOWN, value.unwrap_or_default()))? != Outcome::Refused)
    }

    /// Finds the content field that a unit variant of an adjacently tagged enum accepts only as null.
    fn refused_content(
        &mut self,
        names: &Names,
        object: &Object,
        base: &Value,
        usual: &Outcome,
    ) -> Result<()> {
        let Some((_, tag)) = object
            .fields
            .iter()
            .rfind(|(name, _)| self.model.tags(object).any(|tag| tag.0 == *name))
        else {
            return Ok(());
        };
        for name in names
            .contents
            .iter()
            .filter(|name| !object.fields.contains_key(*name))
        {
            if self.outcome(base, with(name, json!(1)))? == Outcome::Refused
                && self.outcome(base, with(name, Value::Null))? == *usual
            {
                self.corrections.push(Correction::NoContent {
                    at: split_last(&tag.pointer).0.to_owned(),
                    name: name.clone(),
                });
            }
        }
        Ok(())
    }

    fn field_aliases(
        &mut self,
        names: &Names,
        object: &Object,
        base: &Value,
        usual: &Outcome,
    ) -> Result<()> {
        for alias in names
            .aliases
            .iter()
            .filter(|alias| !object.fields.contains_key(*alias))
        {
            // serde refuses an alias beside its own field as a duplicate. A name that changes nothing is no alias.
            if self.outcome(base, with(alias, Value::Null))? != *usual
                || self.objects_here().count() > 1
            {
                self.field_of(alias, object, base, usual)?;
            }
        }
        Ok(())
    }

    /// Records `alias` for each field that the code reads equally well under that name.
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

/// An edit that sets one field of an object.
fn with(name: &str, value: Value) -> impl FnOnce(&mut Value) {
    move |object: &mut Value| {
        if let Some(members) = object.as_object_mut() {
            members.insert(name.to_owned(), value);
        }
    }
}
