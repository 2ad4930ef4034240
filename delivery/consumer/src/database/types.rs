//! The types of event that a consumer's name reads, and those that it has skipped.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::json;

use super::statement::Connected;
use crate::error::Error;

pub(crate) struct TypesSql {
    pub declare_types: &'static str,
    pub ignore_type: &'static str,
    pub read_types: &'static str,
    pub count_skipped: &'static str,
}

/// An aggregate and an event's name, as they are stored.
pub(crate) type TypeName = (String, String);

/// A type, and a number about it.
#[derive(Serialize)]
pub(crate) struct TypeRow(pub String, pub String, pub u64);

#[async_trait]
pub(crate) trait Types: Connected {
    fn types_sql(&self) -> TypesSql;

    /// Marks these as read. The number is for how many seconds their claims are kept.
    async fn declare_types(&mut self, types: &[TypeRow]) -> Result<(), Error> {
        let sql = self.types_sql().declare_types;
        self.session()
            .execute(sql, [json!(types).to_string()])
            .await
            .map(drop)
    }

    /// Of whichever aggregate.
    async fn ignore_type(&mut self, name: &str) -> Result<(), Error> {
        let sql = self.types_sql().ignore_type;
        self.session()
            .execute(sql, [name.to_owned()])
            .await
            .map(drop)
    }

    /// What any instance has read, and none has given up since.
    async fn read_types(&mut self) -> Result<Vec<TypeName>, Error> {
        let sql = self.types_sql().read_types;
        let rows: Vec<[String; 2]> = self.session().rows(sql, []).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// Adds each number to its type's count.
    async fn count_skipped(&mut self, types: &[TypeRow]) -> Result<(), Error> {
        let sql = self.types_sql().count_skipped;
        self.session()
            .execute(sql, [json!(types).to_string()])
            .await
            .map(drop)
    }
}
