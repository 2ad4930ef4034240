//! An event on its way to a broker, as a CloudEvent.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use outbox_runtime::__private::{MAX_HEADERS_BYTES, format_time, header_fault};
use outbox_runtime::{EventId, Row};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::topic::TopicTemplate;

/// What the HTTP binding of CloudEvents encodes, besides all that is not ASCII.
const UNSAFE_IN_HEADERS: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');
const TRACE: [&str; 2] = ["traceparent", "tracestate"];

/// One event to publish. Clones are cheap, and `Debug` leaves out the payload.
#[derive(Clone)]
pub struct Message(#[doc(hidden)] pub Arc<Parts>);

#[derive(Clone)]
pub struct Parts {
    pub receipt: Receipt,
    pub id: EventId,
    pub aggregate: Box<str>,
    pub key: Arc<str>,
    pub event_type: Box<str>,
    pub version: u32,
    pub time: String,
    pub headers: BTreeMap<String, String>,
    pub payload: Bytes,
    pub naming: Arc<Naming>,
    /// The database could not give its text as UTF-8.
    pub is_garbled: bool,
}

/// Finds an event's rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Receipt {
    pub position: i64,
    pub seq: i64,
    pub partition: u8,
    /// `None` for a position whose event is gone.
    pub id: Option<EventId>,
    /// The transaction that wrote it, if it came from the WAL.
    pub xid: Option<u32>,
    /// A number for the scan that read it, if one did.
    pub scan: Option<u64>,
}

/// The relay's settings that show in each message.
#[derive(Clone, Debug)]
pub struct Naming {
    pub source: String,
    pub topic: TopicTemplate,
    /// `None` for a message that comes from no outbox.
    pub partitions: Option<Arc<dyn PartitionCounts>>,
}

/// An outbox's memory of how many partitions each topic had.
#[async_trait::async_trait]
pub trait PartitionCounts: fmt::Debug + Send + Sync {
    /// How many of the topic's partitions its keys are hashed over.
    async fn used(&self, cluster: &str, topic: &str, available: u32) -> Result<u32, String>;
}

impl Default for Naming {
    fn default() -> Self {
        Self {
            source: "outbox".to_owned(),
            topic: TopicTemplate::default(),
            partitions: None,
        }
    }
}

impl Message {
    /// A message with a new id and the present time, to test a [`Sink`](crate::sink::Sink) with. For a typed event, use
    /// `Message::from(event.to_row()?)`.
    ///
    /// ```
    /// # use outbox_broker::message::Message;
    /// let message = Message::new("order", "42", "OrderPlaced", 1, "{}").with_header("tenant", "7");
    /// assert_eq!(message.topic(), "outbox.event.order");
    /// assert!(message.headers().any(|(name, value)| name == "tenant" && value == "7"));
    /// ```
    pub fn new(
        aggregate: &str,
        key: &str,
        event_type: &str,
        version: u32,
        payload: impl Into<Vec<u8>>,
    ) -> Self {
        Self(Arc::new(Parts {
            receipt: Receipt::default(),
            id: uuid::Uuid::now_v7().into(),
            aggregate: aggregate.into(),
            key: key.into(),
            event_type: event_type.into(),
            version,
            time: format_time(SystemTime::now()).unwrap_or_default(),
            headers: BTreeMap::new(),
            payload: payload.into().into(),
            naming: Arc::default(),
            is_garbled: false,
        }))
    }

    /// Adds one of the event's own headers.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0)
            .headers
            .insert(name.into(), value.into());
        self
    }

    /// The same in every delivery of this event.
    pub fn id(&self) -> EventId {
        self.0.id
    }

    /// With the key, the scope of ordering.
    pub fn aggregate(&self) -> &str {
        &self.0.aggregate
    }

    /// The partition key.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// The event's name.
    pub fn event_type(&self) -> &str {
        &self.0.event_type
    }

    /// The version that the payload was written in.
    pub fn version(&self) -> u32 {
        self.0.version
    }

    /// When it occurred, as RFC 3339.
    pub fn time(&self) -> &str {
        &self.0.time
    }

    /// The JSON, byte for byte as it was enqueued.
    pub fn payload(&self) -> &[u8] {
        &self.0.payload
    }

    /// The topic, subject or routing key.
    pub fn topic(&self) -> String {
        self.0.naming.topic.fill(self.aggregate())
    }

    /// The headers of a CloudEvent in binary mode, as HTTP carries them, and then the event's own.
    pub fn headers(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let attributes = self.attributes().map(|(name, value)| {
            let value = match value {
                Cow::Borrowed(text) => utf8_percent_encode(text, UNSAFE_IN_HEADERS).into(),
                id_or_number @ Cow::Owned(_) => id_or_number,
            };
            (["ce-", name].concat().into(), value)
        });
        attributes.chain(
            self.plain_headers()
                .map(|(name, value)| (name.into(), value.into())),
        )
    }

    /// As [`headers`](Self::headers), in the ten attributes that SQS allows: the event's own are one JSON object.
    #[doc(hidden)]
    pub fn packed_headers(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let own = (!self.0.headers.is_empty()).then(|| {
            let json = serde_json::Value::from_iter(self.0.headers.clone()).to_string();
            (
                "ce-headers".into(),
                utf8_percent_encode(&json, UNSAFE_IN_HEADERS)
                    .to_string()
                    .into(),
            )
        });
        let is_fixed = |name: &str| {
            name == "content-type"
                || name
                    .strip_prefix("ce-")
                    .is_some_and(|name| !TRACE.contains(&name))
        };
        self.headers()
            .filter(move |(name, _)| is_fixed(name))
            .chain(own)
    }

    /// The CloudEvent's attributes, but for the content type.
    #[doc(hidden)]
    pub fn attributes(&self) -> impl Iterator<Item = (&'static str, Cow<'_, str>)> {
        let event = &*self.0;
        let always = [
            ("specversion", "1.0".into()),
            ("id", event.id.to_string().into()),
            ("source", event.naming.source.as_str().into()),
            ("type", self.event_type().into()),
            ("subject", self.aggregate().into()),
            ("time", event.time.as_str().into()),
            ("partitionkey", self.key().into()),
            ("dataversion", event.version.to_string().into()),
        ];
        always.into_iter().chain(
            TRACE
                .into_iter()
                .filter_map(|name| Some((name, event.headers.get(name)?.into()))),
        )
    }

    #[doc(hidden)]
    pub fn plain_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        let own = self
            .0
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        [("content-type", "application/json")]
            .into_iter()
            .chain(own)
    }

    /// Appends a CloudEvent in structured mode, and a line feed.
    #[doc(hidden)]
    pub fn write_line(&self, line: &mut Vec<u8>) -> std::io::Result<()> {
        line.extend(br#"{"datacontenttype":"application/json""#);
        for (name, value) in self.attributes() {
            [b",\"", name.as_bytes(), b"\":"]
                .iter()
                .for_each(|part| line.extend_from_slice(part));
            if name == "dataversion" {
                line.extend(value.bytes());
            } else {
                serde_json::to_writer(&mut *line, &value)?;
            }
        }
        if self
            .0
            .headers
            .keys()
            .any(|name| !TRACE.contains(&name.as_str()))
        {
            // An attribute cannot be an object, nor have any name that a header can.
            write!(
                line,
                r#","headers":{}"#,
                serde_json::Value::from(serde_json::to_string(&self.0.headers)?)
            )?;
        }
        line.extend(br#","data":"#);
        // JSON has raw line breaks only as white space.
        line.extend(self.payload().iter().map(|byte| {
            if matches!(byte, b'\n' | b'\r') {
                b' '
            } else {
                *byte
            }
        }));
        line.extend(b"}\n");
        Ok(())
    }

    /// Why no broker could carry this event. Only a plain `INSERT` can make such a row.
    #[doc(hidden)]
    pub fn fault(&self) -> Option<String> {
        if self.0.is_garbled {
            return Some("it has bytes that the database cannot give as UTF-8: discard it, and insert it again".to_owned());
        }
        if self.header_bytes() > MAX_HEADERS_BYTES {
            return Some("its headers are past 16 KiB: move the data into the payload".to_owned());
        }
        let mut headers = self.0.headers.iter();
        headers.find_map(|(name, value)| {
            Some(format!(
                "its header {name:?} {}",
                header_fault(name, value)?
            ))
        })
    }

    /// About what it takes in memory.
    #[doc(hidden)]
    pub fn weight(&self) -> usize {
        self.payload().len()
            + self.key().len()
            + self.header_bytes()
            + 64 * self.0.headers.len()
            + 384
    }

    #[doc(hidden)]
    pub fn position(&self) -> i64 {
        self.0.receipt.position
    }

    fn header_bytes(&self) -> usize {
        self.0
            .headers
            .iter()
            .map(|(name, value)| name.len() + value.len())
            .sum()
    }
}

/// The message that a relay with the default settings makes of this row.
impl From<Row> for Message {
    fn from(row: Row) -> Self {
        let mut message = Self::new(
            row.aggregate(),
            row.key(),
            row.event_type(),
            row.version(),
            row.payload(),
        );
        let parts = Arc::make_mut(&mut message.0);
        (parts.id, parts.time) = (row.id(), row.occurred_at().to_owned());
        row.headers().fold(message, |message, (name, value)| {
            message.with_header(name, value)
        })
    }
}

impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Message")
            .field("id", &self.id())
            .field("event_type", &self.event_type())
            .field("version", &self.version())
            .finish_non_exhaustive()
    }
}
