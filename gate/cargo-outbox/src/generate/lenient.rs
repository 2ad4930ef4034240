//! Widens the reader's schema where the code takes a shorter tuple, or one struct for a list of them.

use outbox_contract::shape::{Alt, List, Model, Site, Style};
use serde_json::{Value, json};

use super::repair::repair;
use super::seed::with;
use crate::discover::Code;
use crate::error::Result;

pub fn reads(code: &mut Code, reader: &Model) -> Result<Value> {
    let mut reads = reader.schema.clone();
    // Inner places first, since an edit moves what is inside it.
    for site in reader.sites().iter().rev() {
        let mut lists = reader.alts(site.node).iter().filter_map(|alt| match alt {
            Alt::List(list) => Some(list),
            _ => None,
        });
        let (Some(list), None) = (lists.next(), lists.next()) else {
            continue;
        };
        let own = reader.nodes[site.node].pointer.as_str();
        if list.prefix.is_empty() {
            if let Some(schema) = reads.pointer_mut(own)
                && let Some(item) = schema.get("items").cloned()
                && takes_one(code, reader, site, list)?
            {
                *schema = json!({"anyOf": [schema.take(), item]});
            }
            continue;
        }
        let outer =
            |item: &usize| Some(reader.nodes[*item].pointer.rsplit_once("/prefixItems/")?.0);
        let at = list.prefix.iter().find_map(outer).unwrap_or(own);
        if let Some(min) = reads.pointer_mut(&format!("{at}/minItems"))
            && let Some(fewest) = fewest_items(code, reader, site, list)?
        {
            *min = fewest.into();
        }
    }
    Ok(reads)
}

/// A payload that the code takes with a list of this length at the site, and the list's items.
fn base(
    code: &mut Code,
    reader: &Model,
    site: &Site,
    list: &List,
    length: u64,
) -> Result<Option<(Value, Vec<Value>)>> {
    let Some(payload) = reader
        .list_of(list, length)
        .and_then(|items| reader.embed(site, items))
    else {
        return Ok(None);
    };
    let payload = repair(reader, payload, |payload| code.read(payload))?;
    Ok(payload.and_then(|payload| {
        let items = payload.pointer(&site.path())?.as_array()?.clone();
        Some((payload, items))
    }))
}

/// What the code writes at the site, given `value` there.
fn again(code: &mut Code, base: &Value, site: &Site, value: &Value) -> Result<Option<Value>> {
    let output = code.read(&with(base, &site.path(), value))?.written();
    Ok(output.and_then(|output| output.pointer(&site.path()).cloned()))
}

fn fewest_items(
    code: &mut Code,
    reader: &Model,
    site: &Site,
    list: &List,
) -> Result<Option<usize>> {
    let Some((base, mut items)) = base(code, reader, site, list, list.min)? else {
        return Ok(None);
    };
    let (whole, mut fewest) = (items.len(), None);
    while items.pop().is_some() {
        // An adapter that falls back on a default reads anything, and keeps nothing.
        match again(code, &base, site, &items.clone().into())? {
            Some(Value::Array(kept)) if kept.len() == whole && kept.starts_with(&items) => {
                fewest = Some(items.len());
            }
            _ => break,
        }
    }
    Ok(fewest)
}

/// Scalars are left to the record of adapters, which knows more of them.
fn takes_one(code: &mut Code, reader: &Model, site: &Site, list: &List) -> Result<bool> {
    let is_object = |alt: &Alt| matches!(alt, Alt::Object(_));
    let items = reader.alts(list.rest);
    if items.is_empty() || !items.iter().all(is_object) {
        return Ok(false);
    }
    let Some((base, _)) = base(code, reader, site, list, 1)? else {
        return Ok(false);
    };
    for alt in 0..items.len() {
        let Some(item) = reader.instance_of(list.rest, alt, Style::Full) else {
            return Ok(false);
        };
        let alone = again(code, &base, site, &item)?;
        if alone
            .as_ref()
            .is_none_or(|alone| alone.is_null() || *alone == json!([]))
            || alone != again(code, &base, site, &json!([item]))?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
