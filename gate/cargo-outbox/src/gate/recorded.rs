//! A place with its record, and a break that two records show.

use std::sync::LazyLock;

use outbox_contract::behaviour::{Record, View};
use outbox_contract::compatibility::Direction::{self, Backward, Forward};
use outbox_contract::contract::Sides;
use outbox_contract::json::{child, split_last};
use outbox_contract::shape::{Alt, Model, Place, Style};
use serde_json::Value;

static AS_SCHEMA: LazyLock<Record> = LazyLock::new(Record::default);

pub(super) struct Known<'a> {
    pub place: Place,
    pub view: View<'a>,
}

pub(super) struct Break {
    pub rule: &'static str,
    pub path: String,
    /// Another path at which the same cause shows.
    pub also_at: Option<String>,
    pub message: String,
    pub remedy: &'static str,
    pub example: Option<Value>,
    /// All that is lost, which a waiver is held to.
    pub evidence: Vec<String>,
}

impl Known<'_> {
    /// The path of the place that `reader` takes this one for, through its aliases.
    pub fn path_in(&self, reader: &Model) -> Option<String> {
        let (writer, site) = (self.view.writer, &self.place.site);
        let payload = writer.embed(site, writer.instance(site.node, Style::Plain)?)?;
        let (mut node, mut value, mut path) = (reader.root, &payload, String::new());
        for (step, general) in site
            .path()
            .split('/')
            .zip(self.place.path.split('/'))
            .skip(1)
        {
            let step = format!("/{step}");
            let name = split_last(&step).1;
            (node, path) = match &reader.alts(node)[reader.alt_of(node, value)?] {
                Alt::Object(object) => match object.reader_of(&name) {
                    Some((own, field)) => (field.node, child(&path, own)),
                    None => (object.place_of(&name)?, format!("{path}/{general}")),
                },
                Alt::List(list) => (list.item(name.parse().ok()?), format!("{path}/{general}")),
                _ => return None,
            };
            value = value.pointer(&step)?;
        }
        Some(path)
    }
}

pub(super) fn known(sides: &Sides) -> Vec<Known<'_>> {
    let Sides {
        writer,
        reader,
        behaviour,
    } = sides;
    let known = writer.places().into_iter().filter_map(|place| {
        let record = behaviour.as_ref()?.get(&place.name()).unwrap_or(&AS_SCHEMA);
        let payload = writer.embed(&place.site, writer.instance(place.site.node, Style::Plain)?)?;
        let read = reader.node_at(&payload, &place.site.path())?;
        let view = View {
            writer,
            written: place.site.node,
            reader,
            read,
            record,
        };
        Some(Known { place, view })
    });
    known.collect()
}

/// What is written, and who reads it.
pub(super) fn parties(direction: Direction) -> (&'static str, &'static str) {
    match direction {
        Backward => ("stored events", "new readers"),
        Forward => ("new events", "deployed readers"),
    }
}
