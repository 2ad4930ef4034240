//! Reads a whole table in the order of its key, a few megabytes at a time.

use outbox_runtime::Dialect;

use super::{Job, Outbox, Record, list};
use crate::Error;

/// A page ends with the event that takes its payloads and headers to this size.
const PAGE_BYTES: usize = 4 << 20;
const PAGE_EVENTS: usize = 500;

pub(crate) struct Walk {
    table: &'static str,
    /// The key's columns, each with whether it is text. They come first in each row.
    key: &'static [(&'static str, bool)],
    columns: String,
    condition: String,
    after: Option<String>,
    /// How many events the next page is chosen from. Measuring one reads it, so this follows the last page.
    limit: usize,
}

impl Walk {
    pub fn new(table: &'static str, key: &'static [(&'static str, bool)], columns: String, condition: String) -> Self {
        Self { table, key, columns, condition, after: None, limit: 8 }
    }

    pub async fn next(&mut self, outbox: &Outbox) -> Result<Option<Vec<Record>>, Error> {
        let Self { table, columns, condition, limit, .. } = &self;
        let key = list(self.key.iter().map(|(name, _)| name));
        let after = self.after.as_ref().map_or(String::new(), |after| format!("AND ({key}) > ({after})"));
        let size = match outbox.dialect() {
            Dialect::Sqlite => "length(CAST(payload AS blob)) + length(CAST(headers AS blob))",
            _ => "octet_length(payload::text) + octet_length(headers::text)",
        };
        let rest = format!("FROM {table} WHERE {condition} {after} ORDER BY {key}");
        let sql = format!(
            "SELECT {key}, {columns} {rest} LIMIT (SELECT count(*) FROM ( \
                 SELECT sum(bytes) OVER (ORDER BY {key} ROWS UNBOUNDED PRECEDING) - bytes AS earlier \
                 FROM (SELECT {key}, {size} AS bytes {rest} LIMIT {limit}) AS measured \
             ) AS summed WHERE earlier < {PAGE_BYTES})"
        );
        let rows = outbox.run(Job::Walk, sql).await?;
        let Some(last) = rows.last() else { return Ok(None) };
        let values = self.key.iter().enumerate().map(|(column, (_, is_text))| {
            if *is_text {
                Ok(outbox.0.text(&last.text(column)))
            } else {
                last.parse::<i64>(column).map(|number| number.to_string())
            }
        });
        self.after = Some(list(values.collect::<Result<Vec<_>, _>>()?));
        let bytes: usize = rows.iter().map(Record::size).sum();
        self.limit = (rows.len() * PAGE_BYTES / bytes.max(1)).clamp(1, (self.limit * 2).min(PAGE_EVENTS));
        Ok(Some(rows))
    }
}
