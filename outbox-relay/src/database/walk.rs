//! Reads a whole table in the order of its key, a few megabytes at a time.

use super::{Job, Outbox, Record, list};
use crate::Error;

pub(crate) struct Walk {
    table: &'static str,
    /// The key's columns, each with whether it is text. They come first in each row.
    key: &'static [(&'static str, bool)],
    columns: String,
    condition: String,
    after: Option<String>,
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
        let sql =
            format!("SELECT {key}, {columns} FROM {table} WHERE {condition} {after} ORDER BY {key} LIMIT {limit}");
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
        self.limit = (rows.len() * (4 << 20) / bytes.max(1)).clamp(1, (self.limit * 2).min(500));
        Ok(Some(rows))
    }
}
