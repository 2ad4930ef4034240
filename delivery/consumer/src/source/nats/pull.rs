//! Reads one durable in the stream's order.
//!
//! The server hands a dead reader's messages out again only after `ack_wait`, and later ones at once, and it never goes
//! back for a restored database. So a reader first takes all from its bookmark up to the durable's last delivery from
//! the stream itself. From there on the server numbers its deliveries, and a number that is missing went to another
//! reader or got lost. Then this one starts over, as it does when the stream has removed what it has not read.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_nats::{Client, HeaderMap, StatusCode, Subject, Subscriber, jetstream};
use futures_util::StreamExt;
use futures_util::stream::ReadyChunks;
use outbox_broker::error::ConnectError;
use serde_json::json;

use super::durable::{Durable, Info};
use super::start::{self, Stream};
use super::stored;
use crate::database::positions::{Bookmark, Bookmarks};
use crate::message::Message;
use crate::source::bookmarks::keep_saving;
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
    /// As it was at the start.
    stream: Stream,
    /// Every message before this sequence is finished, is in the session, or is of another subject.
    next: AtomicU64,
    /// When the server last had nothing more for this reader, if that still holds.
    caught_up_at: Mutex<Option<Instant>>,
    /// Where to acknowledge each unfinished message that the durable has delivered.
    replies: Mutex<HashMap<u64, Subject>>,
}

/// Whether the deliveries are still unbroken.
#[derive(PartialEq)]
enum Run {
    Unbroken,
    Broken,
    /// The stream has removed messages that were not read.
    AtGap,
}

pub(super) async fn read(
    durable: &Durable,
    intake: &Intake,
    timeout: Duration,
) -> Result<(), ConnectError> {
    let (stream, info, position) = start::find(durable, &*intake.keeper).await?;
    intake.set_window(
        info.limit("max_ack_pending")
            .and_then(|most| most.try_into().ok())
            .unwrap_or(usize::MAX),
    );
    let pull = Pull {
        durable,
        info,
        client: durable.context.client(),
        stream,
        next: position.into(),
        caught_up_at: Mutex::default(),
        intake,
        timeout,
        session: Session::default(),
        replies: Mutex::default(),
    };
    intake.report(None);
    let outcome = tokio::select! {
        outcome = pull.fetch() => outcome,
        outcome = pull.acknowledge() => outcome,
        error = pull.keep_from_redelivery() => Err(error),
        () = keep_saving(&*intake.keeper, || pull.bookmark()) => Ok(()),
    };
    let bookmark = pull.bookmark();
    drop(pull);
    // If this fails, the bookmark lags.
    drop(intake.keeper.save(&bookmark).await);
    outcome
}

impl Pull<'_> {
    async fn fetch(&self) -> Result<(), ConnectError> {
        let mut run = self.catch_up().await?;
        let inbox = self.client.new_inbox();
        let answers = self.client.subscribe(format!("{inbox}.*")).await;
        let mut answers = answers.map_err(ConnectError::new)?.ready_chunks(1024);
        let (mut delivered, mut number) = (self.info.delivered.consumer_seq, 0_u64);
        while run == Run::Unbroken {
            let before = delivered;
            number += 1;
            run = self
                .pull(
                    &mut answers,
                    format!("{inbox}.{number}").into(),
                    &mut delivered,
                )
                .await?;
            if run == Run::Unbroken && before == delivered {
                run = self.pass_other_subjects(delivered).await?;
            }
        }
        // What it has fetched may be gone from the stream.
        while run == Run::AtGap && !self.session.is_idle() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    /// Those that the durable has not had acknowledged are when it delivers them again.
    async fn catch_up(&self) -> Result<Run, ConnectError> {
        let (last, filter) = (self.info.delivered.stream_seq, self.info.filter());
        while self.next() <= last {
            let found = stored::next(self.durable, &filter, self.next()).await?;
            let found = found.filter(|found| found.sequence <= last);
            if self
                .skip_to(
                    found.as_ref().map_or(last + 1, |found| found.sequence),
                    &mut None,
                )
                .await?
                == Run::AtGap
            {
                return Ok(Run::AtGap);
            }
            let Some(found) = found else { break };
            if !self.info.delivers(&found.subject) {
                self.next.store(found.sequence + 1, Ordering::Relaxed);
                continue;
            }
            // No delivery will ever bring its reply subject. Of that, the server needs only the stream's sequence.
            if !found.is_deliverable {
                let Durable { stream, name, .. } = self.durable;
                let reply = format!("$JS.ACK.{stream}.{name}.1.{}.1.0.0", found.sequence);
                self.replies().insert(found.sequence, reply.into());
            }
            self.take(found.sequence, &found.subject, found.message)
                .await;
        }
        if self.info.num_pending == 0 {
            *self.caught_up_at() = Some(Instant::now());
        }
        Ok(Run::Unbroken)
    }

    /// For an idle durable. It moves the bookmark over other subjects, whose expiry would later look like a gap.
    async fn pass_other_subjects(&self, delivered: u64) -> Result<Run, ConnectError> {
        let stream = Stream::of(self.durable).await?;
        // No later delivery would show that one has gone missing.
        let Some(now) = self
            .durable
            .info()
            .await?
            .filter(|now| now.delivered.consumer_seq == delivered)
        else {
            return Ok(Run::Broken);
        };
        if now.num_pending > 0 {
            return Ok(Run::Unbroken);
        }
        // A replica of the durable may count a message a moment after the stream has it.
        let end = stream.state.last_seq + 1;
        if end > self.next() && self.has_own_message_before(end).await? {
            return Ok(Run::Unbroken);
        }
        let run = self.skip_to(end, &mut Some(stream)).await?;
        *self.caught_up_at() = Some(Instant::now());
        Ok(run)
    }

    async fn has_own_message_before(&self, end: u64) -> Result<bool, ConnectError> {
        for filter in self.info.filters() {
            if stored::next(self.durable, &filter, self.next())
                .await?
                .is_some_and(|found| found.sequence < end)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Passes the sequences before `end`, for which nothing has come. `stream` is looked at once, and after that.
    ///
    /// The server does not say which subjects it has removed. They are taken for others' only if it holds such, and this
    /// reader was waiting for its own all the while.
    async fn skip_to(&self, end: u64, stream: &mut Option<Stream>) -> Result<Run, ConnectError> {
        if end > self.next() && self.stream.keeps_history() {
            let stream = match stream {
                Some(stream) => stream,
                None => stream.insert(Stream::of(self.durable).await?),
            };
            let was_waiting = self
                .caught_up_at()
                .is_some_and(|time| time.elapsed() < 2 * EXPIRES);
            if stream.identity() != self.stream.identity()
                || stream.removed(self.next(), end) > 0
                    && !(was_waiting && stream.is_shared(self.durable, &self.info).await?)
            {
                return Ok(Run::AtGap);
            }
        }
        self.next.fetch_max(end, Ordering::Relaxed);
        Ok(Run::Unbroken)
    }

    /// Asks for one batch, and takes it in.
    async fn pull(
        &self,
        answers: &mut ReadyChunks<Subscriber>,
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
            let arrived = tokio::time::timeout(EXPIRES + self.timeout, answers.next()).await;
            let arrived = arrived
                .ok()
                .flatten()
                .ok_or_else(|| ConnectError::timeout(self.timeout))?;
            let mut stream = None;
            for answer in arrived {
                // A stored message may have a status too, but only a delivery has a reply subject.
                let status = answer.status.filter(|_| answer.reply.is_none());
                match (status, answer.description.as_deref().unwrap_or("no reason")) {
                    (None, _) => {
                        (left, *delivered) = (left.saturating_sub(1), *delivered + 1);
                        match self.accept(answer, *delivered, &mut stream).await? {
                            Run::Unbroken => {}
                            run => return Ok(run),
                        }
                    }
                    // About an earlier batch.
                    _ if answer.subject != reply => {}
                    (Some(StatusCode::TIMEOUT), _)
                    | (_, "Message Size Exceeds MaxBytes" | "Batch Completed") => left = 0,
                    (Some(status), reason) => {
                        return Err(self
                            .durable
                            .error(format_args!("has answered {status}: {reason}")));
                    }
                }
            }
        }
        Ok(Run::Unbroken)
    }

    async fn accept(
        &self,
        message: async_nats::Message,
        number: u64,
        stream: &mut Option<Stream>,
    ) -> Result<Run, ConnectError> {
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
        if sequence >= self.next() && self.skip_to(sequence, stream).await? == Run::AtGap {
            return Ok(Run::AtGap);
        }
        *self.caught_up_at() = (info.pending == 0).then(Instant::now);
        self.replies().insert(sequence, reply);
        if sequence >= self.next() {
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

    /// An event on a further subject may be one that another instance reads.
    async fn take(&self, sequence: u64, subject: &str, message: Message) {
        let receipt = self.session.track(sequence);
        self.next.store(sequence + 1, Ordering::Relaxed);
        if message.envelope().is_err() && !self.durable.topics.iter().any(|topic| topic == subject)
        {
            return receipt.finish();
        }
        let message = message.at(format_args!("{} {sequence}", self.durable.stream));
        self.intake.send(message, receipt).await;
    }

    fn bookmark(&self) -> Bookmarks {
        let unfinished = self.session.floor().filter(|_| !self.session.is_idle());
        let bookmark = Bookmark::at(unfinished.unwrap_or(self.next()), self.stream.identity());
        [(start::source(self.durable), bookmark)].into()
    }

    fn next(&self) -> u64 {
        self.next.load(Ordering::Relaxed)
    }

    fn caught_up_at(&self) -> MutexGuard<'_, Option<Instant>> {
        self.caught_up_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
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
