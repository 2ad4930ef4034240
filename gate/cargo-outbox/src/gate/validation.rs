//! Holds the recorded rules for whole lists and maps, for two fields together, and for JSON in a string against each
//! other.

use outbox_contract::behaviour::dictionary::MANY;
use outbox_contract::behaviour::{Embedded, Order, Outcome, Range};
use outbox_contract::compatibility::Direction::{self, Backward};
use outbox_contract::json::{child, compact, split_last, with_member};
use outbox_contract::shape::Alt;
use serde_json::Value;

use super::recorded::{Break, Known, parties};

pub(super) fn collection_refused(from: &Known, to: &Known, direction: Direction) -> Option<Break> {
    let (writer, reader) = (from.view.record, to.view.record);
    if writer.untried || reader.untried {
        return None;
    }
    let (written, read) = (from.view.lengths()?, to.view.lengths()?);
    let list = from
        .view
        .writer
        .alts(from.view.written)
        .iter()
        .find_map(|alt| match alt {
            Alt::List(list) => Some(list),
            _ => None,
        });
    let mut losses = Vec::new();
    if writer.lengths.or(reader.lengths).is_some() {
        let lengths = [
            (written.min < read.min).then_some(written.min),
            (written.max > read.max).then_some(read.max + 1),
        ];
        for length in lengths.into_iter().flatten() {
            let example = match list {
                _ if length > 1 && !writer.refuses_items.is_empty() => None,
                Some(list) => u64::try_from(length)
                    .ok()
                    .and_then(|length| from.view.writer.list_of(list, length)),
                None => (length == 0).then(|| serde_json::json!({})),
            };
            losses.push((
                "length-changed",
                format!("a length of {length}, where {} is needed", bounds(read)),
                example,
            ));
        }
    }
    for (order, items) in &reader.refuses_items {
        let is_written = list.is_some_and(|list| !(list.unique && *order == Order::Repeated));
        if is_written && written.max > 1 && !writer.refuses_items.contains_key(order) {
            losses.push((
                "validation-changed",
                format!("{order:?} items").to_lowercase(),
                Some(items.as_slice().into()),
            ));
        }
    }
    let evidence = losses.iter().map(|loss| loss.1.clone()).collect();
    let (rule, what, example) = losses.into_iter().next()?;
    let (events, readers) = parties(direction);
    Some(Break {
        rule,
        path: from.place.path.clone(),
        also_at: None,
        message: format!(
            "The validation of `{}` changed: {readers} refuse what {events} may hold: {what}.",
            from.place.name()
        ),
        remedy: "Undo the change",
        example: example
            .and_then(|value| from.view.writer.embed_among_all(&from.place.site, value)),
        evidence,
    })
}

/// The values of `to` and a sibling that the reader refuses together, and that `writers` may write.
pub(super) fn pairs_refused(writers: &[Known], to: &Known, direction: Direction) -> Vec<Break> {
    let parent = split_last(&to.place.path).0;
    let written = |path: &str| {
        writers
            .iter()
            .find(|from| from.place.path == path && from.place.coexists_with(&to.place))
    };
    let breaks = to.view.record.refuses_with.iter().filter_map(|(name, refused)| {
        let sibling = child(parent, name);
        let (first, second) = (written(&to.place.path), written(&sibling));
        let known = first.or(second)?;
        let own = first.and_then(|first| first.view.record.refuses_with.get(name));
        let may_hold = |field: Option<&Known>, value: &Value| match field {
            None => value.is_null(),
            Some(field) if value.is_null() => field.place.optional && !field.view.record.always_written || field.view.is_nullable(),
            // With a rule for both, what is recorded of one field holds only beside one value of the other.
            Some(field) => {
                field.view.writer.invalid_at(field.view.written, value).is_none()
                    && (own.is_some() || field.view.outcome(value).map_or(!field.view.record.has_values(), |outcome| outcome == Outcome::Kept))
            }
        };
        let lost: Vec<_> = refused.iter().filter(|pair| own.is_none_or(|own| !own.contains(pair)) && may_hold(first, &pair.0) && may_hold(second, &pair.1)).collect();
        let (one, other) = lost.first()?;
        let (model, site) = (known.view.writer, &known.place.site);
        let example = model.non_null_instance(site.node).and_then(|value| model.embed(site, value)).map(|mut payload| {
            for (field, value) in [(first, one), (second, other)] {
                if let Some(field) = field {
                    let is_absent = value.is_null() && field.place.optional;
                    payload = with_member(&payload, &field.place.site.path(), Some(value).filter(|_| !is_absent));
                }
            }
            payload
        });
        let (events, readers) = parties(direction);
        Some(Break {
            rule: "validation-changed",
            path: to.place.path.clone(),
            message: format!(
                "The validation of `{}` together with `{sibling}` changed: {events} may hold {one} and {other}, which {readers} refuse.",
                to.place.name()
            ),
            also_at: Some(sibling),
            remedy: "Undo the change",
            example,
            evidence: lost.iter().map(|(one, other)| format!("{one} {other}")).collect(),
        })
    });
    breaks.collect()
}

pub(super) fn embedded_lost(from: &Known, to: &Known, direction: Direction) -> Option<Break> {
    let (written, read) = (
        from.view.record.json.as_ref()?,
        to.view.record.json.as_ref()?,
    );
    let document: Value = serde_json::from_str(&written.example).ok()?;
    let (events, readers) = parties(direction);
    let has_parent = |side: &Embedded, at: &str| {
        let parent = split_last(at).0;
        parent.is_empty() || side.fields.contains_key(parent)
    };
    let mut losses = Vec::new();
    for (at, member) in &read.fields {
        if member.required
            && has_parent(written, at)
            && written.fields.get(at).is_none_or(|own| own.omitted)
        {
            losses.push((
                format!("may lack `{at}`, which {readers} need"),
                with_member(&document, at, None),
            ));
        }
    }
    for (at, own) in &written.fields {
        let Some(member) = read.fields.get(at) else {
            let is_denied = read.fields.iter().any(|(other, member)| {
                member.denies_unknown && split_last(other).0 == split_last(at).0
            });
            if has_parent(read, at) && (is_denied || direction == Backward) {
                losses.push((
                    format!("may hold `{at}`, which {readers} do not know"),
                    document.clone(),
                ));
            }
            continue;
        };
        for value in own
            .keeps
            .iter()
            .filter(|value| !member.keeps.contains(value) && !member.reads.contains(value))
        {
            losses.push((
                format!("may hold {value} at `{at}`, which {readers} refuse"),
                with_member(&document, at, Some(value)),
            ));
        }
    }
    let (what, example) = losses.first()?;
    Some(Break {
        rule: if direction == Backward {
            "string-narrowed"
        } else {
            "string-widened"
        },
        path: from.place.path.clone(),
        also_at: None,
        message: format!(
            "The JSON inside `{}` changed: {events} {what}.",
            from.place.name()
        ),
        remedy: "Undo the change",
        example: from
            .view
            .writer
            .embed_among_all(&from.place.site, compact(example).into()),
        evidence: losses.iter().map(|loss| loss.0.clone()).collect(),
    })
}

fn bounds(Range { min, max }: Range) -> String {
    if max < MANY as i128 {
        format!("{min} to {max}")
    } else {
        format!("at least {min}")
    }
}
