//! How far a consumer has come in each partition or stream.

use std::collections::BTreeMap;

use async_trait::async_trait;
use outbox_runtime::EventId;
use serde_json::{Value, json};

use super::statement::{Connected, parse};
use crate::error::Error;

pub(crate) struct PositionsSql {
    pub positions: &'static str,
    pub save_positions: &'static str,
    pub record_gap: &'static str,
    pub newest_claim: &'static str,
}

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

#[async_trait]
pub(crate) trait Positions: Connected {
    fn positions_sql(&self) -> PositionsSql;

    async fn positions(&mut self) -> Result<Bookmarks, Error> {
        let sql = self.positions_sql().positions;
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
            .rows(sql, [])
            .await?
            .into_iter()
            .map(read)
            .collect()
    }

    /// It clears their gaps.
    async fn save_positions(&mut self, bookmarks: &Bookmarks) -> Result<(), Error> {
        let sql = self.positions_sql().save_positions;
        let rows = bookmarks
            .iter()
            .map(|(source, at)| json!([source, at.identity, at.position]));
        self.session()
            .execute(sql, [rows.collect::<Value>().to_string()])
            .await
            .map(drop)
    }

    /// It does nothing if an operator has accepted the gap meanwhile.
    async fn record_gap(&mut self, source: &str, gap: &str) -> Result<(), Error> {
        let sql = self.positions_sql().record_gap;
        self.session()
            .execute(sql, [source.to_owned(), gap.to_owned()])
            .await
            .map(drop)
    }

    async fn newest_claim(&mut self) -> Result<Option<EventId>, Error> {
        let sql = self.positions_sql().newest_claim;
        let mut ids: Vec<_> = self.session().column(sql, []).await?;
        Ok(ids.pop())
    }
}
