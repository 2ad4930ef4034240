//! Where to start in a stream, and whether what follows the bookmark is still there.

use std::time::SystemTime;

use outbox_broker::error::ConnectError;
use outbox_runtime::__private::parse_time;
use serde::Deserialize;
use serde_json::{Value, json};

use super::durable::{Durable, Info};
use super::stored;
use crate::database::positions::{Bookmark, Bookmarks};
use crate::source::bookmarks::{Gap, Keeper};

#[derive(Deserialize)]
pub(super) struct Stream {
    /// It tells a stream from an earlier one of its name.
    created: String,
    config: Value,
    pub state: State,
}

#[derive(Deserialize)]
pub(super) struct State {
    first_seq: u64,
    pub last_seq: u64,
    #[serde(default)]
    num_subjects: usize,
}

impl Stream {
    pub async fn of(durable: &Durable) -> Result<Self, ConnectError> {
        let answer = durable
            .context
            .request(format!("STREAM.INFO.{}", durable.stream), &json!({}))
            .await;
        answer.map_err(|error| durable.error(format_args!("cannot look at its stream: {error}")))
    }

    /// Any other removes what is acknowledged, so a missing message says nothing.
    pub fn keeps_history(&self) -> bool {
        self.config["retention"] == "limits"
    }

    /// How many messages from `position` up to `end` were removed.
    pub fn removed(&self, position: u64, end: u64) -> u64 {
        if self.keeps_history() {
            self.state.first_seq.min(end).saturating_sub(position)
        } else {
            0
        }
    }

    /// Whether it holds a subject that the durable leaves out.
    pub async fn is_shared(&self, durable: &Durable, info: &Info) -> Result<bool, ConnectError> {
        if self.state.num_subjects > 1000 {
            return Ok(true);
        }
        let request = json!({"subjects_filter": ">"});
        let answer = durable
            .context
            .request(format!("STREAM.INFO.{}", durable.stream), &request)
            .await;
        let answer: Value = answer
            .map_err(|error| durable.error(format_args!("cannot look at its stream: {error}")))?;
        let mut subjects = answer["state"]["subjects"]
            .as_object()
            .into_iter()
            .flatten();
        Ok(subjects.any(|(subject, _)| !info.delivers(subject)))
    }

    /// Servers write one time with more or fewer digits, and in their own zones.
    pub fn identity(&self) -> String {
        let since_1970 = parse_time(&self.created)
            .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        since_1970.map_or_else(|| self.created.clone(), |time| time.as_millis().to_string())
    }
}

pub(super) fn source(durable: &Durable) -> String {
    format!("the stream {}", durable.stream)
}

/// Makes the durable if it is missing, and gives the first sequence to read. At a gap it fails.
pub(super) async fn find(
    durable: &Durable,
    keeper: &dyn Keeper,
) -> Result<(Stream, Info, u64), ConnectError> {
    keeper
        .watch_for_restores()
        .await
        .map_err(ConnectError::new)?;
    let stored = keeper
        .load()
        .await
        .map_err(ConnectError::new)?
        .remove(&source(durable));
    let stream = Stream::of(durable).await?;
    let (oldest, end) = (stream.state.first_seq.max(1), stream.state.last_seq + 1);
    if let Some(Bookmark {
        position: Some(position),
        identity,
        ..
    }) = &stored
    {
        let gap = match stream.removed(*position, end) {
            _ if *identity != stream.identity() || *position > end => Some(Gap::MadeAnew),
            0 => None,
            count => Some(Gap::Removed(count)),
        };
        if let Some(gap) = gap {
            return Err(gap.stop(keeper, durable.name, &source(durable)).await);
        }
    }
    let info = durable.ensure().await?;
    let position = match &stored {
        Some(bookmark) => bookmark.position.unwrap_or(oldest),
        None => own_start(durable, &info).await?.max(oldest),
    };
    let bookmark = Bookmarks::from([(source(durable), Bookmark::at(position, stream.identity()))]);
    keeper.save(&bookmark).await.map_err(ConnectError::new)?;
    Ok((stream, info, position))
}

/// The first sequence that the durable has not had acknowledged.
async fn own_start(durable: &Durable, info: &Info) -> Result<u64, ConnectError> {
    let (mut low, mut high) = (info.ack_floor.stream_seq + 1, info.delivered.stream_seq + 1);
    if info.num_ack_pending == 0 {
        return Ok(high);
    }
    // Until its first acknowledgement, the floor is 0 wherever the durable has started.
    let policy = info.config["deliver_policy"]
        .as_str()
        .filter(|_| info.ack_floor.consumer_seq == 0);
    let since = match policy {
        Some("by_start_sequence") => return Ok(info.limit("opt_start_seq").unwrap_or(low)),
        Some("by_start_time") => info.config["opt_start_time"].as_str().and_then(parse_time),
        Some("new" | "last") => parse_time(&info.created),
        _ => None,
    };
    let Some(since) = since else { return Ok(low) };
    while low < high {
        let middle = low.midpoint(high);
        match stored::next(durable, ">", middle).await? {
            Some(found) if found.time < since => low = found.sequence + 1,
            _ => high = middle,
        }
    }
    Ok(low - u64::from(policy == Some("last")))
}
