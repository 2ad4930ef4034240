//! Reads one durable in the stream's order.
//!
//! The server hands a dead reader's messages out again only after `ack_wait`, and later ones at once. So a reader first
//! takes all that is unacknowledged from the stream itself. From there on the server numbers its deliveries, and a
//! number that is missing went to another reader or got lost. Then this one starts over.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_nats::{Client, HeaderMap, StatusCode, Subject, Subscriber, jetstream};
use futures_util::StreamExt;
use outbox_broker::error::ConnectError;
use serde_json::json;

use super::durable::{Durable, Info};
use super::stored;
use crate::message::Message;
use crate::source::intake::Intake;
use crate::source::session::Session;

const BATCH: u64 = 512;
const EXPIRES: Duration = Duration::from_secs(2);

struct Pull<'a> {
    durable: &'a Durable,
    /// As it was at the start.
    info: Info,
    client: Client,
    intake: &'a Intake,
    timeout: Duration,
    session: Session,
    /// Where to acknowledge each unfinished message that the durable has delivered.
    replies: Mutex<HashMap<u64, Subject>>,
}

/// Whether the deliveries are still unbroken.
#[derive(PartialEq)]
enum Run {
    Unbroken,
    Broken,
}

pub(super) async fn read(
    durable: &Durable,
    intake: &Intake,
    timeout: Duration,
) -> Result<(), ConnectError> {
    let (info, client) = (durable.ensure().await?, durable.context.client());
    let pull = Pull {
        durable,
        info,
        client,
        intake,
        timeout,
        session: Session::default(),
        replies: Mutex::default(),
    };
    intake.report(None);
    tokio::select! {
        outcome = pull.fetch() => outcome,
        outcome = pull.acknowledge() => outcome,
        error = pull.keep_from_redelivery() => Err(error),
    }
}

impl Pull<'_> {
    async fn fetch(&self) -> Result<(), ConnectError> {
        self.catch_up().await?;
        let inbox = self.client.new_inbox();
        let mut answers = self
            .client
            .subscribe(format!("{inbox}.*"))
            .await
            .map_err(ConnectError::new)?;
        let mut delivered = self.info.delivered.consumer_seq;
        for number in 0_u64.. {
            let before = delivered;
            if self
                .pull(
                    &mut answers,
                    format!("{inbox}.{number}").into(),
                    &mut delivered,
                )
                .await?
                == Run::Broken
            {
                break;
            }
            // No later delivery would show that one has gone missing.
            if before == delivered
                && self
                    .durable
                    .info()
                    .await?
                    .is_none_or(|now| now.delivered.consumer_seq != delivered)
            {
                break;
            }
        }
        Ok(())
    }

    /// These are acknowledged when the durable delivers them again.
    async fn catch_up(&self) -> Result<(), ConnectError> {
        let (mut next, last) = (
            self.info.ack_floor.stream_seq + 1,
            self.info.delivered.stream_seq,
        );
        let filter = if let [topic] = &self.durable.topics[..] {
            topic
        } else {
            ">"
        };
        while self.info.num_ack_pending > 0 && next <= last {
            let found = stored::next(self.durable, filter, next).await?;
            let Some(found) = found.filter(|found| found.sequence <= last) else {
                break;
            };
            // No delivery will ever bring its reply subject. Of that, the server needs only the stream's sequence.
            if !found.is_deliverable && self.info.delivers(&found.subject) {
                let Durable { stream, name, .. } = self.durable;
                let reply = format!("$JS.ACK.{stream}.{name}.1.{}.1.0.0", found.sequence);
                self.replies().insert(found.sequence, reply.into());
            }
            self.take(found.sequence, &found.subject, found.message)
                .await;
            next = found.sequence + 1;
        }
        Ok(())
    }

    /// Asks for one batch, and takes it in.
    async fn pull(
        &self,
        answers: &mut Subscriber,
        reply: Subject,
        delivered: &mut u64,
    ) -> Result<Run, ConnectError> {
        let limited = |name, wish: u64| self.info.limit(name).map_or(wish, |limit| limit.min(wish));
        let (mut left, largest) = (
            limited("max_batch", BATCH),
            self.client.server_info().max_payload as u64,
        );
        let request = json!({
            "batch": left,
            "expires": limited("max_expires", EXPIRES.as_secs() * 1_000_000_000),
            "max_bytes": limited("max_bytes", largest + (2 << 20)),
        });
        let subject = format!(
            "$JS.API.CONSUMER.MSG.NEXT.{}.{}",
            self.durable.stream, self.durable.name
        );
        self.client
            .publish_with_reply(subject, reply.clone(), request.to_string().into())
            .await
            .map_err(ConnectError::new)?;
        while left > 0 {
            let answer = tokio::time::timeout(EXPIRES + self.timeout, answers.next()).await;
            let answer = answer
                .ok()
                .flatten()
                .ok_or_else(|| ConnectError::timeout(self.timeout))?;
            match (
                // A stored message may have a status too, but only a delivery has a reply subject.
                answer.status.filter(|_| answer.reply.is_none()),
                answer.description.as_deref().unwrap_or("no reason"),
            ) {
                (None, _) => left -= 1,
                // About an earlier batch.
                _ if answer.subject != reply => continue,
                (Some(StatusCode::TIMEOUT), _)
                | (_, "Message Size Exceeds MaxBytes" | "Batch Completed") => break,
                (Some(status), reason) => {
                    return Err(self
                        .durable
                        .error(format_args!("has answered {status}: {reason}")));
                }
            }
            *delivered += 1;
            if self.accept(answer, *delivered).await? == Run::Broken {
                return Ok(Run::Broken);
            }
        }
        Ok(Run::Unbroken)
    }

    async fn accept(&self, message: async_nats::Message, number: u64) -> Result<Run, ConnectError> {
        let message = jetstream::Message {
            message,
            context: self.durable.context.clone(),
        };
        let (Ok(info), Some(reply)) = (message.info(), message.reply.clone()) else {
            return Ok(Run::Broken);
        };
        let sequence = info.stream_sequence;
        let is_known =
            sequence <= self.info.delivered.stream_seq || self.session.has_passed(sequence);
        // A first delivery of a known message comes from a durable or a stream that was made anew.
        if info.consumer_sequence != number || is_known && info.delivered == 1 {
            return Ok(Run::Broken);
        }
        self.replies().insert(sequence, reply);
        if !is_known {
            let headers = message.headers.iter().flat_map(HeaderMap::iter);
            let headers = headers
                .flat_map(|(name, values)| values.iter().map(move |value| (name, value.as_str())));
            let taken = Message::new(&headers.collect::<Vec<_>>(), &message.payload);
            self.take(sequence, &message.subject, taken).await;
        } else if !self.session.is_unfinished(sequence) {
            self.answer(sequence).await?;
        }
        Ok(Run::Unbroken)
    }

    async fn take(&self, sequence: u64, subject: &str, message: Message) {
        let receipt = self.session.track(sequence);
        if !self.durable.topics.iter().any(|topic| topic == subject) {
            return receipt.finish();
        }
        let message = message.at(format_args!("{} {sequence}", self.durable.stream));
        self.intake.send(message, receipt).await;
    }

    async fn acknowledge(&self) -> Result<(), ConnectError> {
        loop {
            let is_last = tokio::select! {
                () = self.session.until_progress() => false,
                () = self.intake.closed() => true,
            };
            for sequence in self.session.progress().finished {
                self.answer(sequence).await?;
            }
            if is_last {
                // An answer shows that the server has had all that was sent before.
                return self.durable.info().await.map(drop);
            }
        }
    }

    async fn answer(&self, sequence: u64) -> Result<(), ConnectError> {
        let Some(reply) = self.replies().remove(&sequence) else {
            return Ok(());
        };
        self.client
            .publish(reply, "+ACK".into())
            .await
            .map_err(ConnectError::new)
    }

    async fn keep_from_redelivery(&self) -> ConnectError {
        let ack_wait = self
            .info
            .limit("ack_wait")
            .map_or(Duration::from_secs(30), Duration::from_nanos);
        loop {
            tokio::time::sleep((ack_wait / 3).max(Duration::from_millis(50))).await;
            let replies: Vec<_> = self.replies().values().cloned().collect();
            for reply in replies {
                if let Err(error) = self.client.publish(reply, "+WPI".into()).await {
                    return ConnectError::new(error);
                }
            }
        }
    }

    fn replies(&self) -> MutexGuard<'_, HashMap<u64, Subject>> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
