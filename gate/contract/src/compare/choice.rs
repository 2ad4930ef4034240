//! Which of the reader's alternatives serde picks for one of the writer's.

use serde_json::Value;

use super::at::{At, Recurse};
use super::mismatch::{Kind, Mismatch, refuses_all, refuses_some};
use super::{flattened, list, object, scalar};
use crate::json::{child, split_last};
use crate::shape::{Alt, Label, Object, Style};

/// The mismatches with the alternative that is meant to read the writer's.
pub fn choose(at: At, recurse: &mut Recurse) -> Vec<Mismatch> {
    // One outcome for each alternative that serde would try, in its order.
    let all = candidates(at);
    let mut outcomes_of = |alts: &mut dyn Iterator<Item = &&Alt>| {
        alts.filter_map(|read| outcome(at, recurse, read))
            .collect::<Vec<_>>()
    };
    // One that can take nothing matters only if none takes all.
    let mut outcomes = outcomes_of(
        &mut all
            .iter()
            .filter(|read| all.len() == 1 || !lacks_a_field(at.written_alt(), read)),
    );
    if all.len() > 1 && outcomes.iter().all(|outcome| refuses_some(outcome)) {
        outcomes = outcomes_of(&mut all.iter());
    }
    let Some(chosen) = intended(&outcomes) else {
        return vec![unmatched(at)];
    };
    let shadowed = shadowed(at, &outcomes[..chosen], &outcomes[chosen]);
    let all_refuse = outcomes.iter().all(|outcome| refuses_all(outcome));

    let mut found = outcomes.swap_remove(chosen);
    found.extend(shadowed);
    found
        .iter_mut()
        .for_each(|mismatch| mismatch.always &= all_refuse);
    flattened::name_cause(at, &mut found);
    name_variant(at, &mut found);
    merge_catch_all(at, &mut found);
    found
}

/// Whether the reader needs a field that is never written.
fn lacks_a_field(written: &Alt, read: &Alt) -> bool {
    let (Alt::Object(written), Alt::Object(read)) = (written, read) else {
        return false;
    };
    let mut needed = read
        .fields
        .iter()
        .filter(|(_, field)| field.required && field.aliases.is_empty());
    written.entries.is_empty() && needed.any(|(name, _)| !written.fields.contains_key(name))
}

/// Leaves out the variants that a name rules out, and the catch-all when a name is known.
fn candidates(at: At<'_>) -> Vec<&Alt> {
    let alts = at.read_alts();
    match (at.written_alt(), at.writer.label(at.written_alt())) {
        (_, Some(Label::Unit(name))) => {
            let known = alts.iter().any(|alt| {
                at.reader
                    .label(alt)
                    .is_some_and(|label| label.name() == name)
            });
            alts.iter()
                .filter(|alt| !(known && matches!(alt, Alt::Other)))
                .collect()
        }
        (Alt::Object(object), label) => object_candidates(at, object, label.as_ref()),
        _ => alts.iter().collect(),
    }
}

fn object_candidates<'m>(at: At<'m>, written: &Object, label: Option<&Label>) -> Vec<&'m Alt> {
    let catch_alls = |alt: &'m Alt| match (alt, at.reader.label(alt), label) {
        (Alt::Object(read), Some(Label::Wrapper(_)), Some(Label::Wrapper(name))) => {
            read.reader_of(name).map(|_| 0)
        }
        (_, Some(Label::Tag(_)), Some(Label::Wrapper(_)))
        | (_, Some(Label::Wrapper(_)), Some(Label::Tag(_))) => None,
        (Alt::Object(read), ..) => catch_alls_used(at, written, read),
        _ => Some(0),
    };
    let scored: Vec<_> = at
        .read_alts()
        .iter()
        .filter_map(|alt| Some((alt, catch_alls(alt)?)))
        .collect();
    let tagged = |alt| matches!(at.reader.label(alt), Some(Label::Tag(_)));
    let fewest = scored
        .iter()
        .filter(|(alt, _)| tagged(alt))
        .map(|(_, used)| *used)
        .min();
    // An untagged fallback is no home for a variant that the reader knows by name.
    let known = fewest == Some(0) && matches!(label, Some(Label::Tag(_)));
    let kept = scored
        .into_iter()
        .filter(|(alt, used)| *used <= fewest.unwrap_or(0) && (tagged(alt) || !known));
    kept.map(|(alt, _)| alt).collect()
}

/// `None` if a tag rules `read` out.
fn catch_alls_used(at: At, written: &Object, read: &Object) -> Option<usize> {
    let mut used = 0;
    for (name, tag) in at.writer.tags(written) {
        if !at.reader.tags(read).any(|(other, _)| other == name) {
            continue;
        }
        let alts = at.reader.alts(read.fields[name].node);
        if !alts
            .iter()
            .any(|alt| matches!(alt, Alt::Const(known, _) if known == tag))
        {
            alts.iter().find(|alt| matches!(alt, Alt::Other))?;
            used += 1;
        }
    }
    Some(used)
}

/// `None` if `read` is for another kind of value.
fn outcome(at: At, recurse: &mut Recurse, read: &Alt) -> Option<Vec<Mismatch>> {
    match (at.written_alt(), read) {
        (_, Alt::Any) => Some(Vec::new()),
        (Alt::List(written), Alt::List(read)) => Some(list::compare(at, recurse, written, read)),
        (Alt::Object(written), Alt::Object(read)) => {
            Some(object::compare(at, recurse, written, read))
        }
        (Alt::Const(Value::String(name), _), Alt::Other) => Some(vec![about_variant(
            at,
            Kind::CatchAll,
            name,
            Some(name.as_str().into()),
        )]),
        (written, _) => scalar::compare(at, written, read),
    }
}

/// The outcome to report. If a poorer variant takes what a better one refuses, the refusal is the cause.
fn intended(outcomes: &[Vec<Mismatch>]) -> Option<usize> {
    let (cheapest, taken) = outcomes
        .iter()
        .enumerate()
        .min_by_key(|(_, outcome)| cost(outcome))?;
    let ignored = |outcome: &[Mismatch]| {
        outcome
            .iter()
            .filter(|mismatch| mismatch.kind == Kind::IgnoredField)
            .count()
    };
    let ruled_out = |outcome: &[Mismatch]| {
        outcome
            .iter()
            .any(|mismatch| mismatch.always && mismatch.kind == Kind::MissingField)
    };
    let better = outcomes
        .iter()
        .position(|outcome| ignored(outcome) < ignored(taken) && !ruled_out(outcome));
    Some(better.unwrap_or(cheapest))
}

/// Orders outcomes from the best: serde goes on to the next alternative only after a refusal.
fn cost(outcome: &[Mismatch]) -> (bool, bool, usize, usize) {
    let harmful = outcome
        .iter()
        .filter(|mismatch| mismatch.kind.refuses() || mismatch.kind.loses());
    (
        refuses_some(outcome),
        refuses_all(outcome),
        harmful.count(),
        outcome.len(),
    )
}

/// An alternative that serde tries earlier may take the value, and lose a part that the chosen one keeps.
fn shadowed(at: At, earlier: &[Vec<Mismatch>], chosen: &[Mismatch]) -> Option<Mismatch> {
    let mut possible = earlier
        .iter()
        .filter(|outcome| !refuses_all(outcome))
        .flatten();
    let lost = possible.find(|lost| {
        lost.kind.loses() && !chosen.iter().any(|mismatch| mismatch.path == lost.path)
    })?;
    Some(at.mismatch(Kind::Shadowed, lost.example.clone()))
}

/// A path does not show which tagged variant it goes through.
fn name_variant(at: At, found: &mut [Mismatch]) {
    let names: Vec<_> = written_tags(at).map(|(_, name)| name).collect();
    for mismatch in found
        .iter_mut()
        .filter(|mismatch| !names.is_empty() && !in_every_variant(at, &mismatch.path))
    {
        mismatch.variant.get_or_insert_with(|| names.join(" "));
    }
}

/// A variant that lands in the catch-all is one cause, whatever fields go with it.
fn merge_catch_all(at: At, found: &mut Vec<Mismatch>) {
    let tag_of =
        |mismatch: &Mismatch| written_tags(at).find(|(field, _)| mismatch.path == child("", field));
    let Some((_, name)) = found
        .iter()
        .filter(|mismatch| mismatch.kind == Kind::CatchAll)
        .find_map(tag_of)
    else {
        return;
    };
    let of_variant = |mismatch: &Mismatch| !in_every_variant(at, &mismatch.path);
    let merged = match found
        .iter()
        .find(|mismatch| of_variant(mismatch) && mismatch.kind.refuses())
    {
        Some(refusal) => about_variant(at, Kind::Variant, name, refusal.example.clone()),
        None => about_variant(at, Kind::CatchAll, name, at.example(Style::Plain)),
    };
    found.retain(|mismatch| !of_variant(mismatch) && tag_of(mismatch).is_none());
    found.push(merged);
}

/// No alternative of the reader is for this kind of value, or for this variant.
fn unmatched(at: At) -> Mismatch {
    let label = at.writer.label(at.written_alt());
    let has_constants = at
        .read_alts()
        .iter()
        .any(|alt| matches!(alt, Alt::Const(..)));
    let example = [Style::Plain, Style::Full, Style::Extreme, Style::Empty]
        .into_iter()
        .filter_map(|style| at.example(style))
        .find(|value| !has_constants || at.reader.invalid_at(at.read, value).is_some());
    let read_labels: Vec<_> = at
        .read_alts()
        .iter()
        .filter_map(|alt| at.reader.label(alt))
        .collect();
    let is_numbered = |alt: &Alt| matches!(alt, Alt::Const(Value::Number(_), _));
    let mismatch = match &label {
        Some(label) if !read_labels.is_empty() => {
            unmatched_variant(at, label, &read_labels, example)
        }
        _ if is_numbered(at.written_alt()) && at.read_alts().iter().any(is_numbered) => {
            let number = example.as_ref().map(Value::to_string).unwrap_or_default();
            about_variant(at, Kind::Variant, &number, example)
        }
        _ if matches!(at.written_alt(), Alt::Null) => at.mismatch(Kind::Null, example),
        _ => at.mismatch(Kind::Type, example),
    };
    // A string may still happen to be a variant's name.
    Mismatch {
        always: !has_constants || label.is_some(),
        ..mismatch
    }
}

fn unmatched_variant(
    at: At,
    label: &Label,
    read_labels: &[Label],
    example: Option<Value>,
) -> Mismatch {
    let all_tagged = read_labels
        .iter()
        .chain([label])
        .all(|label| matches!(label, Label::Tag(_)));
    let retagged = !all_tagged && read_labels.iter().any(|read| read.name() == label.name());
    let reader_has = |name: &str| {
        objects(at.read_alts()).any(|read| at.reader.tags(read).any(|(_, other)| other == name))
    };
    // Of several flattened enums, the one whose variant the reader lacks.
    let name = written_tags(at)
        .map(|(_, name)| name)
        .find(|name| !reader_has(name))
        .unwrap_or(label.name());
    about_variant(
        at,
        if retagged {
            Kind::Tagging
        } else {
            Kind::Variant
        },
        name,
        example,
    )
}

fn about_variant(at: At, kind: Kind, name: &str, example: Option<Value>) -> Mismatch {
    Mismatch {
        written: format!("`{name}`"),
        ..at.mismatch(kind, example)
    }
}

/// Each tag's field, and the variant's name in it.
fn written_tags(at: At<'_>) -> impl Iterator<Item = (&str, &str)> {
    objects(std::slice::from_ref(at.written_alt())).flat_map(move |object| at.writer.tags(object))
}

/// Whether the path begins at a field of the struct that the enum is flattened into.
fn in_every_variant(at: At, path: &str) -> bool {
    let name = split_last(
        path.get(1..)
            .and_then(|rest| rest.find('/'))
            .map_or(path, |end| &path[..=end]),
    )
    .1;
    let shared = |alts: &[Alt]| {
        let mut pointers = objects(alts)
            .map(|object| object.fields.get(&name).map(|field| &field.pointer))
            .peekable();
        pointers.next().is_some_and(|first| {
            first.is_some() && pointers.peek().is_some() && pointers.all(|other| other == first)
        })
    };
    shared(at.writer.alts(at.written)) || shared(at.read_alts())
}

fn objects(alts: &[Alt]) -> impl Iterator<Item = &Object> {
    alts.iter().filter_map(|alt| {
        if let Alt::Object(object) = alt {
            Some(object)
        } else {
            None
        }
    })
}
