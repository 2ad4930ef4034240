//! Finds the names of fields and variants that the code reads and its schema lacks.

use std::collections::BTreeSet;

use outbox_contract::json::child;
use outbox_contract::shape::{Alt, Id, Model, Object, Site, Style};
use outbox_contract::unstated::{Hidden, Unlisted};
use serde_json::{Value, json};

use super::probe::UNKNOWN;
use super::repair::repair;
use super::seed::with;
use crate::discover::{Answer, Code};
use crate::error::Result;

/// A type that refuses more names than this refuses them by some rule, and has no such fields.
const MAX_FIELDS: usize = 64;

/// `candidates` are tried where serde does not list the names that it expects.
pub fn find(code: &mut Code, reader: &Model, candidates: &BTreeSet<String>) -> Result<Hidden> {
    let mut search = Search {
        code,
        reader,
        candidates,
        hidden: Hidden::new(),
    };
    let is_reachable = search.base(&reader.sites()[0], 0)?.is_some();
    for site in reader.sites().iter().filter(|_| is_reachable) {
        let known = known_names(reader, site.node);
        let mut asked_for_variants = false;
        // A tag knows only its own variant, so it is asked from its enum.
        let is_tag = reader
            .alts(site.node)
            .iter()
            .any(|alt| matches!(alt, Alt::Const(_, at) if at.contains("/properties/")));
        for (index, alt) in reader.alts(site.node).iter().enumerate() {
            let asks = reader.label(alt).is_some() && !is_tag && !asked_for_variants;
            let object = match alt {
                Alt::Object(object) if object.entries.is_empty() => Some(object),
                _ => None,
            };
            if object.map_or(!asks, |object| is_personal(reader, object)) {
                continue;
            }
            let Some(base) = search.base(site, index)? else {
                continue;
            };
            if asks {
                asked_for_variants = true;
                search.variants(&base, &site.path(), object, &known)?;
            }
            if object.is_some() {
                search.fields(&base, &site.path(), &known)?;
            }
        }
    }
    Ok(search.hidden)
}

struct Search<'a> {
    code: &'a mut Code,
    reader: &'a Model,
    candidates: &'a BTreeSet<String>,
    hidden: Hidden,
}

impl Search<'_> {
    /// A payload that the code takes, with this alternative at the site.
    fn base(&mut self, site: &Site, alt: usize) -> Result<Option<Value>> {
        let (reader, path) = (self.reader, site.path());
        let value = reader.instance_of(site.node, alt, Style::Plain);
        let Some(payload) = value.and_then(|value| reader.embed(site, value)) else {
            return Ok(None);
        };
        if let Answer::Refused { path, reason, .. } = self.code.read(&payload)?
            && let Some(name) = reason.strip_prefix("missing field `")
            && let Some(node) = reader.node_at(&payload, &path)
            && let Some(name) = name.strip_suffix('`')
            && !known_names(reader, node).contains(name)
        {
            self.hidden.insert(child(&path, name), Unlisted::Required);
            return Ok(None);
        }
        let payload = repair(reader, payload, |payload| self.code.read(payload))?;
        Ok(payload.filter(|payload| payload.pointer(&path).is_some()))
    }

    fn variants(
        &mut self,
        base: &Value,
        path: &str,
        object: Option<&Object>,
        known: &BTreeSet<&str>,
    ) -> Result<()> {
        let tag = object.and_then(|object| self.reader.tags(object).next());
        let at = tag.map_or_else(|| path.to_owned(), |(tag, _)| child(path, tag));
        let names = match self.code.read(&with(base, &at, &UNKNOWN.into()))? {
            Answer::Refused { reason, .. } => expected(&reason, "variant"),
            Answer::Read { written: None, .. } => Vec::new(),
            // A catch-all takes every name, so a real one is that which comes back as something else.
            Answer::Read {
                written: Some(other),
                ..
            } => {
                let mut names = Vec::new();
                let is_catch_all = other.pointer(&at).is_some_and(|name| name != UNKNOWN);
                for name in self.candidates.iter().filter(|_| is_catch_all) {
                    let output = self
                        .code
                        .read(&with(base, &at, &name.as_str().into()))?
                        .written();
                    if output.is_none_or(|output| output.pointer(&at) != other.pointer(&at)) {
                        names.push(name.clone());
                    }
                }
                names.retain(|name| !known.contains(name.as_str()));
                if names.len() > MAX_FIELDS {
                    Vec::new()
                } else {
                    names
                }
            }
        };
        for name in names.iter().filter(|name| !known.contains(name.as_str())) {
            self.hidden
                .insert(child(path, &format!("({name})")), Unlisted::Variant);
        }
        Ok(())
    }

    fn fields(&mut self, base: &Value, path: &str, known: &BTreeSet<&str>) -> Result<()> {
        let nonsense = json!([[[[{}]]]]);
        let names = match self.add(base, path, &[UNKNOWN], &nonsense)? {
            Answer::Refused { reason, .. } => expected(&reason, "field"),
            Answer::Read { .. } => {
                let all = self.candidates.iter().map(String::as_str);
                let all: Vec<_> = all.filter(|name| !known.contains(name)).collect();
                // An unknown name is ignored whatever it holds, so many are tried at once.
                let (mut pending, mut names) = (vec![all.as_slice()], Vec::new());
                while let Some(some) = pending.pop() {
                    if some.is_empty() || self.add(base, path, some, &nonsense)?.is_read() {
                        continue;
                    }
                    match some {
                        [_] if names.len() == MAX_FIELDS => return Ok(()),
                        [name] => names.push((*name).to_owned()),
                        _ => pending.extend(<[_; 2]>::from(some.split_at(some.len() / 2))),
                    }
                }
                names
            }
        };
        for name in names.iter().filter(|name| !known.contains(name.as_str())) {
            let values = json!([
                null,
                true,
                -1,
                1,
                256,
                65_536,
                4_294_967_296_u64,
                0.5,
                "a",
                "text",
                [],
                [1],
                ["a"],
                {}
            ]);
            let mut takes = Vec::new();
            for value in values.as_array().into_iter().flatten() {
                if self.add(base, path, &[name], value)?.is_read() {
                    takes.push(value.clone());
                }
            }
            self.hidden
                .insert(child(path, name), Unlisted::Takes(takes));
        }
        Ok(())
    }

    fn add(&mut self, base: &Value, path: &str, names: &[&str], value: &Value) -> Result<Answer> {
        let mut payload = base.clone();
        if let Some(Value::Object(members)) = payload.pointer_mut(path) {
            members.extend(names.iter().map(|name| ((*name).to_owned(), value.clone())));
        }
        self.code.read(&payload)
    }
}

/// Whether the object is a wrapper of personal data, whose unlisted variant is the runtime's own.
fn is_personal(reader: &Model, object: &Object) -> bool {
    let at = object.pointer.as_str();
    let outer = at.rsplit_once("/oneOf/").or(at.rsplit_once("/anyOf/"));
    [at, outer.map_or(at, |(outer, _)| outer)]
        .iter()
        .any(|at| reader.schema.pointer(&format!("{at}/x-personal")).is_some())
}

/// The names that serde lists when it refuses an unknown field or variant.
fn expected(reason: &str, kind: &str) -> Vec<String> {
    let list = reason.strip_prefix(&format!("unknown {kind} `{UNKNOWN}`"));
    let names = list.unwrap_or_default().split('`').skip(1).step_by(2);
    names.map(str::to_owned).collect()
}

/// Every name of a field or variant that the schema has at a place, with aliases.
fn known_names(reader: &Model, node: Id) -> BTreeSet<&str> {
    let constants = |node| {
        reader.alts(node).iter().filter_map(|alt| match alt {
            Alt::Const(name, _) => name.as_str(),
            _ => None,
        })
    };
    let mut names: BTreeSet<_> = constants(node).collect();
    for alt in reader.alts(node) {
        if let Alt::Object(object) = alt {
            for (name, field) in &object.fields {
                names.insert(name);
                names.extend(field.aliases.iter().map(String::as_str));
            }
            for (tag, _) in reader.tags(object) {
                names.extend(constants(object.fields[tag].node));
            }
        }
    }
    names
}
