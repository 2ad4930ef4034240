//! How far a consumer has come in each partition or stream.

use std::collections::BTreeMap;

use async_trait::async_trait;
use outbox_runtime::EventId;
use serde_json::{Value, json};

use outbox_runtime::__private::inbox_sql;

use super::statement::{Connected, parse};
use crate::error::Error;

/// By the name of their source.
pub(crate) type Bookmarks = BTreeMap<String, Bookmark>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bookmark {
    /// Every earlier message is finished. `None` once an operator has accepted a gap: read from the oldest there is.
    pub position: Option<u64>,
    /// Tells the source from one that was made anew under its name. It is empty if nothing does.
    pub identity: String,
    pub is_at_gap: bool,
}

impl Bookmark {
    pub fn at(position: u64, identity: impl Into<String>) -> Self {
        Self {
            position: Some(position),
            identity: identity.into(),
            is_at_gap: false,
        }
    }
}

impl<T: Connected> Positions for T {}

#[async_trait]
pub(crate) trait Positions: Connected {
    async fn positions(&mut self) -> Result<Bookmarks, Error> {
        let read = |[source, position, identity, gap]: [String; 4]| {
            let position = parse::<i64>(&position)?.try_into().ok();
            Ok((
                source,
                Bookmark {
                    position,
                    identity,
                    is_at_gap: !gap.is_empty(),
                },
            ))
        };
        self.session()
            .rows(inbox_sql::POSITIONS, [])
            .await?
            .into_iter()
            .map(read)
            .collect()
    }

    /// It clears their gaps.
    async fn save_positions(&mut self, bookmarks: &Bookmarks) -> Result<(), Error> {
        let rows = bookmarks
            .iter()
            .map(|(source, at)| json!([source, at.identity, at.position]));
        self.session()
            .execute(
                inbox_sql::SAVE_POSITIONS,
                [rows.collect::<Value>().to_string()],
            )
            .await
            .map(drop)
    }

    /// It does nothing if an operator has accepted the gap meanwhile.
    async fn record_gap(&mut self, source: &str, gap: &str) -> Result<(), Error> {
        self.session()
            .execute(inbox_sql::RECORD_GAP, [source.to_owned(), gap.to_owned()])
            .await
            .map(drop)
    }

    async fn newest_claim(&mut self) -> Result<Option<EventId>, Error> {
        let mut ids: Vec<_> = self.session().column(inbox_sql::NEWEST_CLAIM, []).await?;
        Ok(ids.pop())
    }
}
