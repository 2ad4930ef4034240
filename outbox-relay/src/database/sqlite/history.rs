//! Reading every event of a table.

use async_trait::async_trait;

use super::connection::{Sqlite, event_columns, text};
use crate::database::history::{Condition, History, Published, Table, Walk};
use crate::database::record::Record;
use crate::database::script::{Job, Runner, sql};
use crate::error::Error;

#[async_trait]
impl History for Sqlite {
    async fn page(&self, walk: &Walk) -> Result<Vec<Record>, Error> {
        let (table, number) = match walk.table {
            Table::Outbox => ("outbox", "seq"),
            Table::Retained => ("outbox_retained", "position"),
            Table::Events => ("outbox_events", "stream_version"),
        };
        let by_stream = walk.table == Table::Events;
        let key = if by_stream {
            "aggregatetype, aggregateid, stream_version"
        } else {
            number
        };
        let after = walk.after.iter().map(|last| match last.position() {
            version if by_stream => format!(
                "({key}) > ({}, {}, {version})",
                text(last.aggregate()),
                text(last.key())
            ),
            position => format!("{key} > {position}"),
        });
        let page = sql!(
            "page",
            table,
            key,
            number,
            columns = event_columns(),
            condition = all_of(after.chain(walk.filter.iter().map(condition))),
            events = walk.limit.events,
            bytes = walk.limit.bytes,
        );
        self.run(Job::Walk, &page).await
    }

    async fn last_retained(&self) -> Result<i64, Error> {
        self.one(Job::Read, sql!("last_retained")).await?.parse(0)
    }

    async fn count_retained(&self, filter: &[Condition]) -> Result<u64, Error> {
        self.one(
            Job::Bulk,
            &sql!(
                "count_retained",
                condition = all_of(filter.iter().map(condition))
            ),
        )
        .await?
        .parse(0)
    }

    async fn published(&self) -> Result<Vec<Published>, Error> {
        self.all(Job::Survey, sql!("published"), Published::read)
            .await
    }
}

fn all_of(conditions: impl Iterator<Item = String>) -> String {
    conditions.fold("aggregatetype <> '$shredded'".to_owned(), |all, one| {
        format!("{all} AND {one}")
    })
}

fn condition(condition: &Condition) -> String {
    match condition {
        Condition::Since(time) => format!("julianday(occurred_at) >= julianday('{time}')"),
        Condition::Before(time) => format!("julianday(occurred_at) < julianday('{time}')"),
        Condition::Type(name) => format!("type = {}", text(name)),
        Condition::Aggregate(name) => format!("aggregatetype = {}", text(name)),
        Condition::Key(key) => format!("aggregateid = {}", text(key)),
        Condition::PositionAtMost(last) => format!("position <= {last}"),
    }
}
