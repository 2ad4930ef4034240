//! The claims in `outbox_inbox`.

use super::Sqlite;
use crate::database::inbox::{Claims, ClaimsSql};
use crate::database::statement::sql;

impl Claims for Sqlite {
    fn claims_sql(&self) -> ClaimsSql {
        ClaimsSql {
            insert_claim: sql!("insert_claim"),
            time_ago: sql!("time_ago"),
            delete_claims: sql!("delete_claims"),
        }
    }
}
