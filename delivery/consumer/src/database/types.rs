//! The types of event that a consumer's name reads, and those that it has skipped.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::json;

use outbox_runtime::__private::inbox_sql;

use super::statement::Connected;
use crate::error::Error;

/// An aggregate and an event's name, as they are stored.
pub(crate) type TypeName = (String, String);

/// A type, and a number about it.
#[derive(Serialize)]
pub(crate) struct TypeRow(pub String, pub String, pub u64);

impl<T: Connected> Types for T {}

#[async_trait]
pub(crate) trait Types: Connected {
    /// Marks these as read. The number is for how many seconds their claims are kept.
    async fn declare_types(&mut self, types: &[TypeRow]) -> Result<(), Error> {
        self.session()
            .execute(inbox_sql::DECLARE_TYPES, [json!(types).to_string()])
            .await
            .map(drop)
    }

    /// Of whichever aggregate.
    async fn ignore_type(&mut self, name: &str) -> Result<(), Error> {
        self.session()
            .execute(inbox_sql::IGNORE_TYPE, [name.to_owned()])
            .await
            .map(drop)
    }

    /// What any instance has read, and none has given up since.
    async fn read_types(&mut self) -> Result<Vec<TypeName>, Error> {
        let rows: Vec<[String; 2]> = self.session().rows(inbox_sql::READ_TYPES, []).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// Adds each number to its type's count.
    async fn count_skipped(&mut self, types: &[TypeRow]) -> Result<(), Error> {
        self.session()
            .execute(inbox_sql::COUNT_SKIPPED, [json!(types).to_string()])
            .await
            .map(drop)
    }
}
