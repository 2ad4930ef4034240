//! Amounts and groups of messages.

use std::sync::Arc;

pub use outbox_broker::message::Message;
pub(crate) use outbox_broker::message::{Naming, PartitionCounts, Parts, Receipt};

use crate::error::{Error, check};

/// An amount of events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub events: usize,
    pub bytes: usize,
}

impl Load {
    pub fn add(&mut self, message: &Message) {
        (self.events, self.bytes) = (self.events + 1, self.bytes + message.weight());
    }

    pub fn of<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Self {
        let mut load = Self::default();
        messages.into_iter().for_each(|message| load.add(message));
        load
    }

    /// So many parts of it. It is never nothing.
    pub fn part(self, parts: usize, of: usize) -> Self {
        let part = |whole: usize| (whole * parts / of.max(1)).max(1);
        Self {
            events: part(self.events),
            bytes: part(self.bytes),
        }
    }

    pub fn reaches(self, times: usize, limit: Self) -> bool {
        self.events >= times * limit.events || self.bytes >= times * limit.bytes
    }
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        (self.events, self.bytes) = (self.events + other.events, self.bytes + other.bytes);
    }
}

impl std::ops::SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.events = self.events.saturating_sub(other.events);
        self.bytes = self.bytes.saturating_sub(other.bytes);
    }
}

/// The events of one key, or of a whole aggregate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Scope {
    pub aggregate: Box<str>,
    pub key: Option<Arc<str>>,
}

impl Scope {
    /// No aggregate has a slash in its name.
    pub fn name(&self) -> String {
        match &self.key {
            Some(key) => format!("{}/{key}", self.aggregate),
            None => self.aggregate.to_string(),
        }
    }

    #[cfg(test)]
    pub fn has(&self, message: &Message) -> bool {
        *self.aggregate == *message.aggregate()
            && self.key.as_ref().is_none_or(|key| **key == *message.key())
    }
}

pub(crate) fn check_naming(naming: &Naming) -> Result<(), Error> {
    let Naming { source, topic, .. } = naming;
    topic
        .check()
        .map_err(|problem| Error::setting("the topic", problem))?;
    check(
        (1..=1024).contains(&source.len()) && source.bytes().all(|byte| byte.is_ascii_graphic()),
        "the source",
        "must be a URI reference of 1 to 1,024 bytes, such as `/shop/orders`",
    )
}

#[cfg(test)]
pub(crate) fn made_up(position: i64, aggregate: &str, key: u8, size: usize) -> Message {
    let mut message = Message::new(aggregate, &key.to_string(), "Noted", 1, vec![b'1'; size]);
    let receipt = Receipt {
        position,
        seq: position,
        partition: key % 64,
        id: None,
        xid: None,
        scan: None,
    };
    Arc::make_mut(&mut message.0).receipt = receipt;
    message
}
