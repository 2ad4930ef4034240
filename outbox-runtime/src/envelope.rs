//! A delivered event, read from a broker's headers and body.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use percent_encoding::percent_decode;
use serde_json::value::RawValue;

use crate::decode::Decode;
use crate::decode_error::DecodeError;
use crate::headers::header_fault;
use crate::id::EventId;
use crate::personal::as_event;
use crate::time::parse_time;

/// The attribute of a webhook's request that lists the event's own headers, with commas between them.
pub const HEADER_NAMES: &str = "headernames";

/// Whether a header's name is one that is usual for a credential.
pub fn is_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    [
        "authorization",
        "cookie",
        "api-key",
        "apikey",
        "-token",
        "-secret",
        "-signature",
    ]
    .iter()
    .any(|end| name.ends_with(end))
}

/// A delivered event whose payload is not decoded yet. `Debug` leaves out the payload and the headers.
///
/// ```
/// use outbox_runtime::Envelope;
///
/// let headers = [
///     ("ce-id", "0193e6a2-7b1c-7000-8000-000000000001"),
///     ("ce-type", "OrderPlaced"),
///     ("ce-dataversion", "1"),
///     ("ce-partitionkey", "order%2042"),
///     ("ce-time", "2026-03-03T10:00:00Z"),
/// ];
/// let envelope = Envelope::from_headers(headers, br#"{"total":4200}"#)?;
/// assert_eq!((envelope.event_type(), envelope.key()), ("OrderPlaced", "order 42"));
/// # Ok::<(), outbox_runtime::EnvelopeError>(())
/// ```
#[derive(Clone)]
pub struct Envelope<'a> {
    metadata: Cow<'a, Metadata>,
    payload: &'a [u8],
}

/// An [`Envelope`] that owns its bytes, to keep in a queue or to send to another task.
#[derive(Clone)]
pub struct OwnedEnvelope {
    metadata: Metadata,
    payload: Box<[u8]>,
}

#[derive(Clone)]
struct Metadata {
    id: EventId,
    event_type: String,
    version: u32,
    key: String,
    time: SystemTime,
    time_text: String,
    /// Those that have no field of their own.
    attributes: BTreeMap<String, String>,
    headers: BTreeMap<String, String>,
}

/// A decoded event, with what its envelope said. `Debug` leaves out the headers.
#[derive(Clone)]
#[non_exhaustive]
pub struct Received<E> {
    /// The same in every delivery: give it to the [`Inbox`](crate::Inbox).
    pub id: EventId,
    /// As [`Envelope::source`].
    pub source: String,
    /// As [`Envelope::aggregate`].
    pub aggregate: String,
    /// The partition key.
    pub key: String,
    /// When it occurred.
    pub time: SystemTime,
    /// The version that it was written in, before any upcast.
    pub version: u32,
    /// As [`Envelope::headers`].
    pub headers: BTreeMap<String, String>,
    /// The event, in this build's newest version.
    pub event: E,
}

/// Why a message is not an event from an outbox. Delivering it again will not help.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum EnvelopeError {
    /// An attribute is absent.
    #[error(
        "the message has no CloudEvents attribute `{attribute}`: pass all of its headers, and check that a relay sent it"
    )]
    #[non_exhaustive]
    Missing { attribute: &'static str },
    /// An attribute has the wrong form.
    #[error(
        "the message's CloudEvents attribute `{attribute}` is not {expected}: check that a relay sent it"
    )]
    #[non_exhaustive]
    Invalid {
        attribute: &'static str,
        expected: &'static str,
    },
    /// The text is not a JSON object.
    #[error("the text is not a structured CloudEvent: pass one whole line of the relay's output")]
    NotJson,
}

impl<'a> Envelope<'a> {
    /// Reads a message from any broker. Names may have any case, and start with Kafka's `ce_` or with `ce-`.
    pub fn from_headers(
        headers: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
        body: &'a [u8],
    ) -> Result<Self, EnvelopeError> {
        let (mut attributes, mut others) = (BTreeMap::new(), BTreeMap::new());
        for (name, value) in headers {
            let (name, value) = (name.as_ref().to_ascii_lowercase(), value.as_ref());
            match name.split_at_checked(3) {
                Some(("ce-", name)) => attributes.insert(
                    name.to_owned(),
                    percent_decode(value).decode_utf8_lossy().into(),
                ),
                Some(("ce_", name)) => {
                    attributes.insert(name.to_owned(), String::from_utf8_lossy(value).into())
                }
                _ => others.insert(name, String::from_utf8_lossy(value).into()),
            };
        }
        Self::new(attributes, others, body)
    }

    /// Reads a CloudEvent in structured mode: a line of `outbox relay --to stdout`.
    pub fn from_json(line: &'a [u8]) -> Result<Self, EnvelopeError> {
        let mut members: BTreeMap<String, &RawValue> =
            serde_json::from_slice(line).map_err(|_| EnvelopeError::NotJson)?;
        let data = members
            .remove("data")
            .ok_or(EnvelopeError::Missing { attribute: "data" })?;
        let text = |value: &RawValue| {
            serde_json::from_str(value.get()).unwrap_or_else(|_| value.get().to_owned())
        };
        let attributes = members.into_iter().map(|(name, value)| (name, text(value)));
        Self::new(attributes.collect(), BTreeMap::new(), data.get().as_bytes())
    }

    /// Decodes the payload as an event or an `EventSet`, upcasting an older version.
    pub fn decode<E: Decode>(&self) -> Result<Received<E>, DecodeError> {
        let event = as_event(|| E::decode(self.event_type(), self.version(), self.payload))?;
        Ok(Received {
            id: self.id(),
            source: self.source().to_owned(),
            aggregate: self.aggregate().to_owned(),
            key: self.key().to_owned(),
            time: self.time(),
            version: self.version(),
            headers: self
                .headers()
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            event,
        })
    }

    /// Copies the payload, so that the envelope can outlive the message.
    pub fn into_owned(self) -> OwnedEnvelope {
        OwnedEnvelope {
            metadata: self.metadata.into_owned(),
            payload: self.payload.into(),
        }
    }

    /// The same in every delivery.
    pub fn id(&self) -> EventId {
        self.metadata.id
    }

    /// The event's name.
    pub fn event_type(&self) -> &str {
        &self.metadata.event_type
    }

    /// The version that it was written in.
    pub fn version(&self) -> u32 {
        self.metadata.version
    }

    /// With the key, it is the scope of ordering. It is empty if the message lacks the attribute `subject`.
    pub fn aggregate(&self) -> &str {
        self.metadata
            .attributes
            .get("subject")
            .map_or("", String::as_str)
    }

    /// Which outbox has sent it: the relay's `--source`, with the tenant's name where a relay serves several.
    pub fn source(&self) -> &str {
        self.metadata
            .attributes
            .get("source")
            .map_or("", String::as_str)
    }

    /// The partition key.
    pub fn key(&self) -> &str {
        &self.metadata.key
    }

    /// When it occurred.
    pub fn time(&self) -> SystemTime {
        self.metadata.time
    }

    /// The JSON.
    pub fn payload(&self) -> &'a [u8] {
        self.payload
    }

    /// One of the event's own headers, or a further attribute such as `source` or `traceparent`, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let name = name.to_ascii_lowercase();
        self.metadata
            .headers
            .get(&name)
            .or_else(|| self.metadata.attributes.get(&name))
            .map(String::as_str)
    }

    /// The event's headers, with their names in lower case. One that a broker or a proxy has added is among them, unless
    /// no event can have its name, as with `content-type`.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let Metadata {
            attributes,
            headers,
            ..
        } = &*self.metadata;
        let trace = ["traceparent", "tracestate"]
            .into_iter()
            .filter(|name| !headers.contains_key(*name));
        let all = headers
            .iter()
            .chain(trace.filter_map(|name| attributes.get_key_value(name)));
        all.map(|(name, value)| (name.as_str(), value.as_str()))
            .filter(|(name, _)| header_fault(name, "").is_none())
    }

    /// Without a webhook's other headers, which may be credentials. A relay lists the event's own. Where the sender does
    /// not, only those go whose names are usual for credentials.
    #[doc(hidden)]
    #[must_use]
    pub fn __own_headers_only(mut self) -> Self {
        let Metadata {
            attributes,
            headers,
            ..
        } = self.metadata.to_mut();
        match attributes.remove(HEADER_NAMES) {
            Some(own) => {
                headers.retain(|name, _| own.split(',').any(|own| own.eq_ignore_ascii_case(name)))
            }
            None => headers.retain(|name, _| !is_credential(name)),
        }
        self
    }

    /// With the payload, what [`from_headers`](Self::from_headers) makes the same envelope of.
    #[doc(hidden)]
    pub fn __to_headers(&self) -> Vec<(String, String)> {
        let known = [
            ("id", self.id().to_string()),
            ("type", self.event_type().to_owned()),
            ("dataversion", self.version().to_string()),
            ("partitionkey", self.key().to_owned()),
            ("time", self.metadata.time_text.clone()),
        ];
        let attributes = self
            .metadata
            .attributes
            .iter()
            .map(|(name, value)| (name.as_str(), value.clone()));
        let attributes = attributes
            .chain(known)
            .map(|(name, value)| (["ce_", name].concat(), value));
        self.metadata
            .headers
            .clone()
            .into_iter()
            .chain(attributes)
            .collect()
    }

    fn new(
        mut attributes: BTreeMap<String, String>,
        mut headers: BTreeMap<String, String>,
        payload: &'a [u8],
    ) -> Result<Self, EnvelopeError> {
        // Where a transport has no room for the event's own headers, they are one attribute.
        if let Some(json) = attributes.remove("headers") {
            let own: BTreeMap<String, String> =
                serde_json::from_str(&json).map_err(|_| EnvelopeError::Invalid {
                    attribute: "headers",
                    expected: "an object of strings",
                })?;
            headers.extend(
                own.into_iter()
                    .map(|(name, value)| (name.to_ascii_lowercase(), value)),
            );
        }
        let mut take = |attribute| {
            attributes
                .remove(attribute)
                .ok_or(EnvelopeError::Missing { attribute })
        };
        let invalid = |attribute, expected| EnvelopeError::Invalid {
            attribute,
            expected,
        };
        let id = take("id")?.parse().map_err(|_| invalid("id", "a UUID"))?;
        let (event_type, version) = (take("type")?, take("dataversion")?.parse());
        let version = version.map_err(|_| invalid("dataversion", "a whole number"))?;
        let (key, time_text) = (take("partitionkey")?, take("time")?);
        let metadata = Metadata {
            id,
            event_type,
            version,
            key,
            time: parse_time(&time_text).ok_or(invalid("time", "an RFC 3339 time"))?,
            time_text,
            attributes,
            headers,
        };
        Ok(Self {
            metadata: Cow::Owned(metadata),
            payload,
        })
    }
}

impl OwnedEnvelope {
    /// Reads a message from SQS, given the text of each of its attributes. It may have come through SNS, with or without
    /// raw message delivery.
    pub fn from_sqs(
        attributes: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>,
        body: &[u8],
    ) -> Result<Self, EnvelopeError> {
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Notification {
            message: String,
            message_attributes: BTreeMap<String, Attribute>,
        }
        #[derive(serde::Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Attribute {
            value: String,
        }
        Envelope::from_headers(attributes, body)
            .map(Envelope::into_owned)
            .or_else(|error| {
                let Notification {
                    message,
                    message_attributes,
                } = serde_json::from_slice(body).map_err(|_| error)?;
                let attributes = message_attributes
                    .iter()
                    .map(|(name, attribute)| (name, &attribute.value));
                Envelope::from_headers(attributes, message.as_bytes()).map(Envelope::into_owned)
            })
    }

    /// Borrows it, and copies nothing.
    pub fn as_envelope(&self) -> Envelope<'_> {
        Envelope {
            metadata: Cow::Borrowed(&self.metadata),
            payload: &self.payload,
        }
    }
}

impl fmt::Debug for OwnedEnvelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_envelope().fmt(f)
    }
}

/// A webhook's headers may hold its credentials.
impl<E: fmt::Debug> fmt::Debug for Received<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Received")
            .field("id", &self.id)
            .field("source", &self.source)
            .field("aggregate", &self.aggregate)
            .field("key", &self.key)
            .field("time", &self.time)
            .field("version", &self.version)
            .field("event", &self.event)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Envelope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Envelope")
            .field("id", &self.metadata.id)
            .field("event_type", &self.metadata.event_type)
            .field("version", &self.metadata.version)
            .finish_non_exhaustive()
    }
}
