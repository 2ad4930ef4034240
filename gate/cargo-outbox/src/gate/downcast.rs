//! The rules about what a downcast does to real payloads.

use outbox_contract::contract::{Contract, NEWER_FORMS};
use outbox_contract::json::compact;
use serde_json::{Value, json};

use super::finding::Finding;
use super::finding::Severity::{self, Breaking, Info};
use crate::discover::{Answer, Code, Older};
use crate::error::Result;

/// The first finding of each rule. Only a downcast that `is_new` gets the notes.
pub fn findings(
    [code, older_code]: [&mut Code; 2],
    [contract, older]: [&Contract; 2],
    is_new: bool,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::<Finding>::new();
    let mut add = |severity: Severity, rule, example: &Value, message: String, fix: &str| {
        if (severity == Breaking || is_new) && findings.iter().all(|other| other.rule != rule) {
            findings.push(Finding {
                example: Some(example.clone()),
                ..Finding::new(&contract.id(), severity, rule, message, fix)
            });
        }
    };
    on_old_samples([code, older_code], older, &mut add)?;
    on_new_samples(code, contract, older.metadata.version, &mut add)?;
    Ok(findings)
}

/// Takes a finding's severity, rule, example, message and fix.
type Add<'a> = &'a mut dyn FnMut(Severity, &'static str, &Value, String, &str);

fn on_old_samples([code, older_code]: [&mut Code; 2], older: &Contract, add: Add) -> Result<()> {
    let number = older.metadata.version;
    for sample in &older.metadata.samples {
        let mut shared = sample.clone();
        shared
            .as_object_mut()
            .map(|members| members.insert(NEWER_FORMS.to_owned(), json!({})));
        let alone = older_code.read(sample)?.written();
        if !sample.is_object() || older_code.read(&shared)?.written() != alone {
            let message = format!(
                "v{number} denies unknown fields or flattens a map, so its readers cannot pass over the newer form."
            );
            add(
                Breaking,
                "downcast-unfit",
                sample,
                message,
                "Remove `downcast_to`, and deploy readers first.",
            );
        }
        if let Answer::Read { older: back, .. } = code.read_version(number, sample)?
            && let back = back.and_then(|form| form.payload)
            && back != alone
        {
            let outcome = back.as_ref().map_or("is refused".to_owned(), |back| {
                format!("becomes `{}`", compact(back))
            });
            let message = format!(
                "A v{number} event {outcome} on its way up and down again, so old readers would not get what they got before."
            );
            add(
                Breaking,
                "downcast-changes",
                sample,
                message,
                "Make the downcast undo the upcast, or remove `downcast_to` and deploy readers first.",
            );
        }
    }
    Ok(())
}

/// `number` is the older version.
fn on_new_samples(code: &mut Code, contract: &Contract, number: u32, add: Add) -> Result<()> {
    for sample in &contract.metadata.samples {
        let Answer::Read {
            written,
            key,
            older: form,
            ..
        } = code.read(sample)?
        else {
            continue;
        };
        let Some((older_key, payload)) = form.and_then(|form| Some((form.key, form.payload?)))
        else {
            let message = format!(
                "Some values have no v{number} form. They are written as plain v{}, and old readers wait for their upgrade.",
                contract.metadata.version
            );
            add(
                Info,
                "downcast-refuses",
                sample,
                message,
                "Upgrade the readers before such values occur.",
            );
            continue;
        };
        if older_key != key {
            let message = format!(
                "The downcast changes the key from {key:?} to {older_key:?}, and one message has one key."
            );
            add(
                Breaking,
                "key-changed",
                sample,
                message,
                "Keep the key's text in the downcast.",
            );
        }
        if code.read_version(number, &payload)?.written() != written {
            let message = format!(
                "Readers of v{number} get `{}` for this event, which says less. Newer readers get all of it.",
                compact(&payload)
            );
            add(
                Info,
                "downcast-loses",
                sample,
                message,
                "Check that old readers do right by that.",
            );
        }
    }
    // No sample holds a personal value in the clear.
    let writer = contract.sides()?.writer;
    for site in writer
        .sites()
        .iter()
        .filter(|site| site.path().ends_with("/plain"))
    {
        let Some(sample) = &writer
            .non_null_instance(site.node)
            .and_then(|value| writer.embed_among_all(site, value))
        else {
            continue;
        };
        if shows_personal_data(code, sample)? {
            let message = format!(
                "The downcast puts personal data where v{number} does not mark it, so no shred would reach it."
            );
            add(
                Breaking,
                "downcast-unmarks",
                sample,
                message,
                "Leave the value out, or remove `downcast_to` and deploy readers first.",
            );
        }
    }
    Ok(())
}

/// Whether the unmarked part of the older form depends on the personal values of `sample`.
fn shows_personal_data(code: &mut Code, sample: &Value) -> Result<bool> {
    let Answer::Read {
        older: Some(Older {
            payload: Some(older),
            ..
        }),
        ..
    } = code.read(sample)?
    else {
        return Ok(false);
    };
    let (erased, unmarked) = (erase(sample), erase(&older));
    Ok(match code.read(&erased)? {
        Answer::Read {
            older: Some(form), ..
        } => form
            .payload
            .is_some_and(|payload| erase(&payload) != unmarked),
        // It needs the value itself.
        _ => true,
    })
}

/// With each personal value erased.
fn erase(value: &Value) -> Value {
    match value {
        Value::Object(members) if members.len() == 1 && members.contains_key("plain") => {
            "erased".into()
        }
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| (name.clone(), erase(member)))
            .collect(),
        Value::Array(items) => items.iter().map(erase).collect(),
        other => other.clone(),
    }
}
