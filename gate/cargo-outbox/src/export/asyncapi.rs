//! `asyncapi.json`: a channel for each aggregate, and a message for each version.

use outbox_contract::json::pretty;
use serde_json::{Map, Value, json};

use super::catalogue::{Catalogue, Version};
use super::json_schema::{Dialect, has_reference};
use super::names::{Scope, pascal_case};

pub fn render(catalogue: &Catalogue, mark: &str) -> String {
    let (mut channels, mut operations, mut ids) = (Map::new(), Map::new(), Scope::default());
    for (aggregate, versions) in catalogue.by_aggregate() {
        let channel = ids.claim(&format!("{}Events", pascal_case(aggregate)));
        let messages = versions.iter().map(|Version { root, .. }| {
            (
                root.clone(),
                json!({"$ref": format!("#/components/messages/{root}")}),
            )
        });
        let address = catalogue.topic(aggregate);
        channels.insert(
            channel.clone(),
            json!({"address": address, "messages": messages.collect::<Map<_, _>>()}),
        );

        let mut operate = |action: &str, who: &str, summary, takes: &dyn Fn(&Version) -> bool| {
            let messages: Vec<_> = (versions.iter().filter(|version| takes(version)))
                .map(|one| json!({"$ref": format!("#/channels/{channel}/messages/{}", one.root)}))
                .collect();
            if !messages.is_empty() {
                let id = ids.claim(&format!("{action}{channel}{who}"));
                let channel = json!({"$ref": format!("#/channels/{channel}")});
                let operation = json!({"action": action, "summary": summary, "channel": channel, "messages": messages});
                operations.insert(id, operation);
            }
        };
        let summary = "The relay delivers these in commit order for each key, at least once.";
        operate("send", "", summary.to_owned(), &|one| {
            let (name, number) = (&one.metadata.name, Some(one.metadata.version));
            !one.metadata.decode_only
                || versions
                    .iter()
                    .any(|next| next.metadata.name == *name && next.metadata.downcast_to == number)
        });
        for consumer in catalogue.consumers.all() {
            let who = format!("By{}", pascal_case(&consumer.name));
            operate("receive", &who, consumer.to_string(), &|one| {
                consumer.newest(&one.metadata.name) >= Some(one.metadata.version)
            });
        }
    }
    let versions = || catalogue.versions.iter();
    let messages = versions().map(|version| (version.root.clone(), message(version)));
    let schemas = versions().flat_map(|version| &version.definitions);
    let schemas = schemas.map(|one| (one.name.clone(), Dialect::Components.definition(one)));
    let document = json!({
        "asyncapi": "3.0.0",
        "info": {"title": "Events", "version": "1", "description": mark},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages.collect::<Map<_, _>>(), "schemas": schemas.collect::<Map<_, _>>()},
    });
    pretty(&document, &|at| at.ends_with("/examples/*/payload"))
}

fn message(version: &Version) -> Value {
    let Version {
        metadata,
        root,
        doc,
        ..
    } = version;
    let samples = metadata.samples.iter().filter(|one| !has_reference(one));
    let examples = samples.filter(|one| one.is_object());
    let mut message = json!({
        "name": metadata.name,
        "title": format!("{} v{}", metadata.name, metadata.version),
        "description": doc,
        "headers": headers(version),
        "payload": {"$ref": format!("#/components/schemas/{root}")},
        "examples": examples.map(|payload| json!({"payload": payload})).collect::<Value>(),
        "x-version": metadata.version,
    });
    if metadata.decode_only {
        message["deprecated"] = true.into();
    }
    message
}

fn headers(Version { metadata, .. }: &Version) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let exactly = |value: &str| json!({"type": "string", "const": value});
    let (mut properties, mut spellings) = (Map::new(), Vec::new());
    for prefix in ["ce_", "ce-"] {
        let is_encoded = |text: &str| {
            text.contains(|letter: char| !letter.is_ascii_graphic() || "\"%".contains(letter))
        };
        let name = if prefix == "ce-" && is_encoded(&metadata.name) {
            text("The event's name, percent-encoded.")
        } else {
            exactly(&metadata.name)
        };
        let attributes = [
            (
                "id",
                text("The event's UUID, which is the same in every delivery."),
            ),
            ("type", name),
            ("dataversion", exactly(&metadata.version.to_string())),
            (
                "partitionkey",
                text(&match &metadata.key[..] {
                    [] => "The event's id, since it has no key.".to_owned(),
                    parts => format!("The key, from {}.", parts.join(" and ")),
                }),
            ),
            ("time", text("When it occurred, in RFC 3339.")),
            ("subject", exactly(&metadata.aggregate)),
            ("specversion", exactly("1.0")),
            ("source", text("The relay's `--source`.")),
        ]
        .map(|(name, schema)| (format!("{prefix}{name}"), schema));
        let required = attributes[..5].iter().map(|(name, _)| name.as_str());
        spellings.push(json!({"required": required.collect::<Value>()}));
        properties.extend(attributes);
    }
    json!({
        "type": "object",
        "description": "CloudEvents 1.0 in binary mode: `ce_` on Kafka, and `ce-` with percent-encoded values elsewhere.",
        "properties": properties,
        "anyOf": spellings,
    })
}
