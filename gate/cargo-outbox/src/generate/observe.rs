//! Asks the real code what it does at each place, and records what the schema would not predict.

use std::collections::BTreeSet;

use outbox_contract::behaviour::dictionary::ALL;
use outbox_contract::behaviour::{Behaviour, Record, Rest, View};
use outbox_contract::contract::{Contract, Sides};
use outbox_contract::shape::{Alt, Model, Place, Style};
use serde_json::Value;

use super::seed::{self, with};
use super::values::Probe;
use super::{collection, embedded, siblings, tidy};
use crate::discover::{Answer, Code, Description, Vocabulary};
use crate::error::Result;

pub fn record(
    code: &mut Code,
    contract: &Contract,
    description: &Description,
    before: Option<&Contract>,
    vocabulary: &Vocabulary,
) -> Result<Behaviour> {
    let names = &vocabulary.literals;
    // The samples depend on the file's past, and the answers must not.
    let mut bare = contract.clone();
    bare.metadata.samples.clear();
    let Sides {
        mut writer, reader, ..
    } = bare.sides()?;
    for example in tidy::schemas(description).1 {
        writer.learn(&example.payload);
    }
    let plain = match writer.instance(writer.root, Style::Plain) {
        Some(plain) => seed::accepted(code, &writer, plain, names)?,
        None => None,
    };
    plain.iter().for_each(|plain| writer.learn(plain));
    let before = before.and_then(|before| before.metadata.behaviour.as_ref());
    let mut behaviour = Behaviour::new();
    // What a `SystemTime` takes differs between operating systems, and the file must not.
    let portable = |place: &Place| {
        !["/secs_since_epoch", "/nanos_since_epoch"]
            .iter()
            .any(|field| place.path.ends_with(field))
    };
    let places: Vec<_> = writer.places().into_iter().filter(portable).collect();
    for place in &places {
        let base = if plain.is_some() {
            base(code, &writer, place, names)?
        } else {
            None
        };
        let mut record = Record {
            untried: base.is_none(),
            ..Record::default()
        };
        if let Some((payload, output)) = base {
            let path = place.site.path();
            // A field that is only ever written has no answers to give.
            let Some(read) = reader.node_at(&payload, &path) else {
                continue;
            };
            let view = View {
                writer: &writer,
                written: place.site.node,
                reader: &reader,
                read,
                record: &record,
            };
            let probe = Probe {
                view,
                contested: place.contested,
                entry: None,
                code,
                payload,
                output,
                path,
            };
            record = observe(
                probe,
                place,
                before.and_then(|before| before.get(&place.name())),
                vocabulary,
            )?;
        }
        if record.untried && refuses_everything(code, &writer, place)? {
            record = Record {
                strings: Some(Rest::Refused),
                numbers: Some(Rest::Refused),
                ..Record::default()
            };
        }
        if record != Record::default() {
            behaviour.insert(place.name(), record);
        }
    }
    if plain.is_some() {
        siblings::observe(code, &writer, &places, names, &mut behaviour)?;
    }
    Ok(behaviour)
}

fn observe(
    mut probe: Probe,
    place: &Place,
    before: Option<&Record>,
    names: &Vocabulary,
) -> Result<Record> {
    let view = probe.view;
    let mut record = probe.values(view, before, &names.literals)?;
    record.keys = probe.keys(view)?;
    if record.keys.is_none() {
        record.text_keys = probe.text_keys(before, &names.literals)?;
    }
    record.unit = probe.unit()?;
    if place.optional {
        probe.absence(
            view.writer.instance(place.site.node, Style::Empty),
            &mut record,
        )?;
    }
    let Probe {
        code,
        payload,
        output,
        path,
        ..
    } = probe;
    collection::observe(code, view, &payload, &path, &mut record)?;
    if let Some(document) = output
        .pointer(&path)
        .and_then(embedded::parsed)
        .filter(|_| record.has_values())
    {
        let mut text = embedded::Text {
            code,
            payload: &payload,
            path: &path,
        };
        record.json =
            Some(text.observe(document, &names.fields)?).filter(|json| !json.fields.is_empty());
    }
    Ok(record)
}

/// A payload that the code takes and that has the place, and what the code writes for it.
fn base(
    code: &mut Code,
    writer: &Model,
    place: &Place,
    names: &BTreeSet<String>,
) -> Result<Option<(Value, Value)>> {
    let (site, path) = (&place.site, place.site.path());
    let Some(value) = writer.non_null_instance(site.node) else {
        return Ok(None);
    };
    let mut base = None;
    // The fields of a flattened `Option` are read only together.
    let payloads = [
        writer.embed_among_all(site, value.clone()),
        writer.embed(site, value),
    ];
    let mut payloads: Vec<_> = payloads.into_iter().flatten().collect();
    payloads.dedup();
    for payload in payloads {
        let payload = seed::accepted(code, writer, payload, names)?;
        if let Some(payload) = payload.filter(|payload| payload.pointer(&path).is_some())
            && let Some(output) = code.read(&payload)?.written()
        {
            let comes_back = output.pointer(&path).is_some();
            base = Some((payload, output));
            if comes_back {
                break;
            }
        }
    }
    Ok(base)
}

/// Whether this very string is why no payload was found.
fn refuses_everything(code: &mut Code, writer: &Model, place: &Place) -> Result<bool> {
    let own = place.site.path();
    let (Some(payload), [Alt::Text(_)]) = (
        writer.embed(&place.site, Value::Null),
        writer.alts(place.site.node),
    ) else {
        return Ok(false);
    };
    for value in ALL.iter() {
        if !matches!(code.read(&with(&payload, &own, value))?, Answer::Refused { path, .. } if path == own)
        {
            return Ok(false);
        }
    }
    Ok(true)
}
