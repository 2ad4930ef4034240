//! Decides which events a consumer handles, stores for another build, or skips.

use outbox_runtime::__private::Member;
use outbox_runtime::Envelope;

use super::outcome::{Fault, Remedy};
use super::worker::{QUERY_TIMEOUT, Worker, ask, lock};
use crate::database::types::{TypeName, TypeRow};
use crate::error::Error;
use crate::handler::Handler;
use crate::message::{Message, stored_name};

/// The most types whose skips are counted separately, so that stray messages cannot fill the memory or the table.
const MOST_SKIPPED_TYPES: usize = 1000;

impl<H: Handler> Worker<H> {
    /// Records the types that this instance reads and ignores, for the other instances of the consumer.
    pub async fn declare_types(&self) -> Result<(), Error> {
        let kept_for = self.settings.keep_claims.as_secs().min(u64::from(u32::MAX));
        let row = |member: &Member| {
            TypeRow(
                stored_name(member.aggregate),
                stored_name(member.event_type),
                kept_for,
            )
        };
        let rows: Vec<_> = Self::MEMBERS.iter().map(row).collect();
        ask!(self, QUERY_TIMEOUT, declare_types(&rows)).await?;
        for name in &self.settings.ignored {
            ask!(self, QUERY_TIMEOUT, ignore_type(&stored_name(name))).await?;
        }
        Ok(())
    }

    /// The types that other instances read, if one of the messages has a type that this build lacks. The answer is
    /// never cached, since an instance may have just started.
    pub async fn types_of_others(&self, messages: &[&Message]) -> Result<Vec<TypeName>, Error> {
        let is_lacking = |message: &&Message| {
            message
                .envelope()
                .is_ok_and(|event| Self::member(&event).is_none())
                && !self.ignores(message)
        };
        if messages.iter().any(is_lacking) {
            ask!(self, QUERY_TIMEOUT, read_types()).await
        } else {
            Ok(Vec::new())
        }
    }

    /// Whether the message is an event that no instance wants. If so, counts the skip.
    pub fn skips(&self, message: &Message, types_of_others: &[TypeName]) -> bool {
        let Some(event) = message
            .envelope()
            .ok()
            .filter(|event| Self::member(event).is_none())
        else {
            return false;
        };
        let name = (
            stored_name(event.aggregate()),
            stored_name(event.event_type()),
        );
        let is_read =
            |other: &TypeName| other.1 == name.1 && (other.0 == name.0 || name.0.is_empty());
        let skips = self.ignores(message) || !types_of_others.iter().any(is_read);
        if skips {
            self.count_skip(name);
        }
        skips
    }

    pub async fn record_skips(&self) -> Result<(), Error> {
        let counts = std::mem::take(&mut *lock(&self.unrecorded_skips));
        let rows = counts
            .into_iter()
            .map(|((aggregate, name), count)| TypeRow(aggregate, name, count));
        let rows: Vec<_> = rows.collect();
        if rows.is_empty() {
            return Ok(());
        }
        ask!(self, QUERY_TIMEOUT, count_skipped(&rows)).await
    }

    /// The newest version of each type that this build takes out of the parked table.
    pub fn versions(&self) -> Vec<(&str, u32)> {
        let ignored = self
            .settings
            .ignored
            .iter()
            .map(|name| (name.as_str(), u32::MAX));
        Self::MEMBERS
            .iter()
            .map(|member| (member.event_type, member.version))
            .chain(ignored)
            .collect()
    }

    pub(super) fn ignores(&self, message: &Message) -> bool {
        message.envelope().is_ok_and(|event| {
            self.settings
                .ignored
                .iter()
                .any(|name| name == event.event_type())
        })
    }

    /// Why this build cannot take a message, as far as its headers tell.
    pub(super) fn screen(&self, message: &Message) -> Option<Fault> {
        let event = match message.envelope() {
            Ok(event) => event,
            Err(error) => return Some(Fault::new(Remedy::Operator, error)),
        };
        match Self::member(&event) {
            Some(known) if event.version() <= known.version => None,
            Some(_) => Some(Fault::newer(event.event_type(), event.version())),
            None if self.ignores(message) => None,
            None => Some(Fault::lacking(event.event_type())),
        }
    }

    fn count_skip(&self, name: TypeName) {
        let count = self.monitor.update(|stats| {
            stats.skipped += 1;
            let types = &mut stats.skipped_types;
            (types.len() < MOST_SKIPPED_TYPES || types.contains_key(&name)).then(|| {
                *types
                    .entry(name.clone())
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
            })
        });
        if count == Some(1) {
            let (aggregate, event_type) = &name;
            tracing::warn!(
                consumer = H::NAME,
                aggregate,
                event_type,
                "events of this type are skipped: the handler's set lacks it"
            );
        }
        if count.is_some() {
            *lock(&self.unrecorded_skips).entry(name).or_default() += 1;
        }
    }

    /// The handler's entry for the event's type. An event that names no aggregate is matched by type alone.
    fn member(event: &Envelope<'_>) -> Option<&'static Member> {
        Self::MEMBERS.iter().find(|member| {
            member.event_type == event.event_type()
                && ["", member.aggregate].contains(&event.aggregate())
        })
    }
}
