//! Events that are claimed and stored, and not handled yet. Only the first of a key is ever tried.

use std::time::Duration;

use async_trait::async_trait;
use outbox_runtime::EventId;
use serde_json::{Value, json};

use outbox_runtime::__private::inbox_sql;

use super::statement::{Connected, array, damaged, parse, seconds};
use crate::error::Error;
use crate::message::{KeyHash, Message, stored_name};

/// How long an event that an instance has started is left to it, before its transaction holds the row.
const HEAD_START: Duration = Duration::from_secs(2);

#[async_trait]
pub(crate) trait Parked: Connected {
    /// About the most bytes of events that one statement parks.
    fn most_bytes_at_once(&self) -> usize {
        usize::MAX
    }

    /// Whether no transaction is handling an event that is due, where `first_of`'s statement cannot tell.
    async fn is_free(&mut self, _first: &ParkedEvent) -> Result<bool, Error> {
        Ok(true)
    }

    /// Each goes to the end of its key, unless it is stored already.
    async fn park(&mut self, events: &[(&Message, ParkStatus)]) -> Result<(), Error> {
        let (limit, mut bytes, mut from) = (self.most_bytes_at_once(), 0, 0);
        for (index, (message, _)) in events.iter().enumerate() {
            bytes += message.payload().len();
            let next = events.get(index + 1).map(|(next, _)| next.payload().len());
            if next.is_none_or(|next| bytes + next > limit) {
                self.session()
                    .execute(inbox_sql::PARK, [rows(&events[from..=index])])
                    .await?;
                (bytes, from) = (0, index + 1);
            }
        }
        Ok(())
    }

    /// The first events of a key, up to `limit` and to about 4 MB.
    async fn first_of(&mut self, key: &KeyHash, limit: usize) -> Result<Vec<ParkedEvent>, Error> {
        let rows = self
            .session()
            .rows(inbox_sql::FIRST_OF, [key.0.to_string(), limit.to_string()])
            .await?;
        let mut events = rows
            .into_iter()
            .map(|row| ParkedEvent::read(key, row))
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(first) = events
            .first_mut()
            .filter(|first| first.is_due && first.crashes > 0)
        {
            first.is_due = self.is_free(first).await?;
        }
        Ok(events)
    }

    /// Counts a crash for each, in case there is one. False if `first` has changed, or another instance has it.
    async fn start(&mut self, first: &ParkedEvent, ids: &[EventId]) -> Result<bool, Error> {
        Ok(self
            .session()
            .execute(inbox_sql::START, first.start_parameters(array(ids)))
            .await?
            > 0)
    }

    /// Takes that count back, and makes them due.
    async fn cancel(&mut self, ids: &[EventId]) -> Result<(), Error> {
        self.session()
            .execute(inbox_sql::CANCEL, [array(ids)])
            .await
            .map(drop)
    }

    async fn update(&mut self, id: EventId, status: &ParkStatus) -> Result<(), Error> {
        self.session()
            .execute(
                inbox_sql::UPDATE,
                [id.to_string(), status.to_json().to_string()],
            )
            .await
            .map(drop)
    }

    async fn survey(&mut self) -> Result<Survey, Error> {
        Survey::read(self.session().row(inbox_sql::SURVEY, []).await?)
    }

    /// Keys whose first event is due, or waits for a build that takes its type in this version or a later one. The
    /// oldest come first.
    async fn due_keys(
        &mut self,
        versions: &[(&str, u32)],
        limit: usize,
    ) -> Result<Vec<KeyHash>, Error> {
        self.session()
            .column(
                inbox_sql::DUE_KEYS,
                [
                    versions.iter().copied().collect::<Value>().to_string(),
                    limit.to_string(),
                ],
            )
            .await
            .map(key_hashes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// For its turn.
    Waiting,
    Retrying,
    /// For an operator.
    Parked,
    /// For a build that reads it.
    Newer,
}

/// Where a stored event stands.
#[derive(Clone, Debug)]
pub(crate) struct ParkStatus {
    pub state: State,
    pub error: String,
    pub attempts: u32,
    pub crashes: u32,
    pub due_in: Option<Duration>,
}

pub(crate) struct ParkedEvent {
    pub message: Message,
    pub state: State,
    pub attempts: u32,
    pub crashes: u32,
    /// Its time has come, and no transaction is handling it.
    pub is_due: bool,
}

pub(crate) struct Survey {
    pub parked: u64,
    pub waiting: u64,
    pub oldest_age: Duration,
    /// Of those that are not due yet.
    pub next_due_in: Option<Duration>,
}

impl State {
    const NAMES: [(Self, &str); 4] = [
        (Self::Waiting, "waiting"),
        (Self::Retrying, "retrying"),
        (Self::Parked, "parked"),
        (Self::Newer, "newer"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

impl ParkStatus {
    pub const WAITING: Self = Self {
        state: State::Waiting,
        error: String::new(),
        attempts: 0,
        crashes: 0,
        due_in: Some(Duration::ZERO),
    };
    /// As after [`Parked::start`].
    pub const STARTED: Self = Self {
        state: State::Waiting,
        error: String::new(),
        attempts: 0,
        crashes: 1,
        due_in: Some(HEAD_START),
    };

    fn to_json(&self) -> Value {
        json!({
            "state": self.state.name(),
            "error": hex::encode(&self.error),
            "attempts": self.attempts,
            "crashes": self.crashes,
            "due_in": self.due_in.map(seconds),
        })
    }
}

impl ParkedEvent {
    fn read(key: &KeyHash, row: [String; 7]) -> Result<Self, Error> {
        let [id, state, attempts, crashes, is_due, headers, payload] = row;
        let bytes = |text: String| hex::decode(text).map_err(|_| damaged());
        let headers: Vec<(String, String)> =
            serde_json::from_slice(&bytes(headers)?).map_err(|_| damaged())?;
        let mut message = Message::new(&headers, &bytes(payload)?);
        (message.id, message.key_hash) = (parse(&id)?, key.clone());
        Ok(Self {
            message,
            state: State::NAMES
                .iter()
                .find(|(_, name)| *name == state)
                .ok_or_else(damaged)?
                .0,
            attempts: parse(&attempts)?,
            crashes: parse(&crashes)?,
            is_due: is_due == "1",
        })
    }

    /// The parameters of `start`.
    pub(super) fn start_parameters(&self, ids: String) -> [String; 5] {
        [
            self.message.id.to_string(),
            self.attempts.to_string(),
            self.crashes.to_string(),
            ids,
            seconds(HEAD_START),
        ]
    }
}

impl Survey {
    fn read([all, parked, oldest_age, next_due_in]: [String; 4]) -> Result<Self, Error> {
        let time = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let (all, parked): (u64, u64) = (parse(&all)?, parse(&parked)?);
        let oldest_age = time(&oldest_age).unwrap_or_default();
        Ok(Self {
            parked,
            waiting: all - parked,
            oldest_age,
            next_due_in: time(&next_due_in),
        })
    }
}

/// A JSON array of rows. It is all ASCII, and bytes are in hex.
fn rows(events: &[(&Message, ParkStatus)]) -> String {
    let rows = events.iter().map(|(message, status)| {
        let (mut row, envelope) = (status.to_json(), message.envelope().ok());
        row["id"] = message.id.to_string().into();
        row["key_hash"] = (*message.key_hash.0).into();
        row["aggregate"] = envelope
            .as_ref()
            .map(|event| stored_name(event.aggregate()))
            .unwrap_or_default()
            .into();
        row["key"] = envelope
            .as_ref()
            .map(|event| hex::encode(event.key()))
            .unwrap_or_default()
            .into();
        row["type"] = envelope
            .as_ref()
            .map(|event| stored_name(event.event_type()))
            .unwrap_or_default()
            .into();
        row["version"] = envelope.map_or(0, |event| event.version()).into();
        row["headers"] = hex::encode(json!(message.headers()).to_string()).into();
        row["payload"] = hex::encode(message.payload()).into();
        row
    });
    rows.collect::<Value>().to_string()
}

pub(super) fn key_hashes<C: FromIterator<KeyHash>>(hashes: Vec<String>) -> C {
    hashes
        .into_iter()
        .map(|hash| KeyHash(hash.into()))
        .collect()
}
