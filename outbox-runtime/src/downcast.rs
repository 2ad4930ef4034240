//! One message for old and new readers: the oldest form of an event, with the newer ones under one reserved member.
//!
//! `{"$outbox":{"3":{…},"2":{…}},…}` is a payload of version 1. A form is left out if upcasting gives it anyway.

use std::collections::BTreeMap;

use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::contract::OutboxEvent;

const MEMBER: &str = "\"$outbox\"";
const OPENING: &str = "{\"$outbox\":{\"";

#[diagnostic::on_unimplemented(
    message = "`{Self}` does not convert to `{Previous}`",
    label = "write `impl From<&{Self}> for {Previous}`",
    note = "if some values have no older form, write `TryFrom`"
)]
#[doc(hidden)]
pub trait DowncastTo<Previous> {
    fn downcast(&self) -> Option<Previous>;
}

#[diagnostic::do_not_recommend]
impl<E, Previous: for<'e> TryFrom<&'e E>> DowncastTo<Previous> for E {
    fn downcast(&self) -> Option<Previous> {
        Previous::try_from(self).ok()
    }
}

/// An event as one of its versions writes it.
#[doc(hidden)]
pub struct Form {
    pub(crate) version: u32,
    pub(crate) key: String,
    pub(crate) payload: String,
    /// What a reader of this version makes of a message, written out again.
    reread: fn(u32, &str) -> Option<String>,
}

impl Form {
    pub(crate) fn of<E: OutboxEvent>(key: String, payload: String) -> Self {
        let reread = |version, message: &str| {
            E::__decode(version, message.as_bytes())
                .ok()?
                .__write()
                .ok()
        };
        Self {
            version: E::VERSION,
            key,
            payload,
            reread,
        }
    }
}

/// The forms of `previous` and of the versions that it downcasts to, newest first.
#[doc(hidden)]
pub fn older_forms<E: OutboxEvent>(previous: Option<E>) -> Vec<Form> {
    let forms = previous.and_then(|event| {
        let payload = event.__write().ok()?;
        E::__read(payload.as_bytes()).ok()?;
        let own = Form::of::<E>(event.partition_key().as_str().to_owned(), payload);
        Some([own].into_iter().chain(event.__older_forms()).collect())
    });
    forms.unwrap_or_default()
}

/// The version and the payload of the one message. `None` if no older form can carry it.
pub(crate) fn share(own: &Form, older: &[Form]) -> Option<(u32, String)> {
    let fits = |form: &&Form| {
        form.key == own.key && form.payload.starts_with('{') && !has_member(&form.payload)
    };
    let (oldest, between) = older[..older.iter().take_while(fits).count()].split_last()?;
    let fields = oldest.payload[1..].trim_start();
    let comma = if fields.starts_with('}') { "" } else { "," };
    let (mut message, mut carried) = (oldest.payload.clone(), Vec::new());
    for form in between.iter().rev().chain([own]) {
        if (form.reread)(oldest.version, &message).as_ref() != Some(&form.payload) {
            carried.insert(0, format!("\"{}\":{}", form.version, form.payload));
            message = format!("{{{MEMBER}:{{{}}}{comma}{fields}", carried.join(","));
        }
    }
    (oldest.reread)(oldest.version, &message)?;
    Some((oldest.version, message))
}

/// The newest form in a payload of `version` that a reader of `known` can take.
pub(crate) fn newer_form(payload: &[u8], version: u32, known: u32) -> Option<(u32, &[u8])> {
    // As it was written, the newest form comes first, and the rest need not be parsed.
    let first = || {
        let rest = payload.strip_prefix(OPENING.as_bytes())?;
        let (number, rest) = rest.split_at(memchr::memchr(b'"', rest)?);
        let (number, rest) = (
            str::from_utf8(number).ok()?.parse().ok()?,
            rest.strip_prefix(b"\":")?,
        );
        (number == known).then_some(())?;
        let mut values = serde_json::Deserializer::from_slice(rest).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        Some((number, &rest[..values.byte_offset()]))
    };
    first().or_else(|| {
        let forms: BTreeMap<u32, &RawValue> = serde_json::from_str(member(payload)?.get()).ok()?;
        let (number, form) = forms
            .into_iter()
            .rfind(|(number, _)| version < *number && *number <= known)?;
        Some((number, form.get().as_bytes()))
    })
}

/// Whether an event's own data takes the reserved name, as the key of a flattened map might.
pub(crate) fn has_member(payload: &str) -> bool {
    member(payload.as_bytes()).is_some()
}

fn member(payload: &[u8]) -> Option<&RawValue> {
    #[derive(Deserialize)]
    struct Carrier<'a> {
        #[serde(rename = "$outbox", borrow)]
        member: &'a RawValue,
    }
    memchr::memchr(b'$', payload).and_then(|_| memmem::find(payload, MEMBER.as_bytes()))?;
    serde_json::from_slice::<Carrier>(payload)
        .ok()
        .map(|carrier| carrier.member)
}
