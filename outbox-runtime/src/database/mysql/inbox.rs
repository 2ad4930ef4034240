//! The claims in `outbox_inbox`.

use super::MySql;
use crate::database::inbox::{Claims, Timestamp};
use crate::database::inbox_sql;
use crate::driver::{Driver, Pending};

impl Claims for MySql {
    fn longest_name(&self) -> Option<usize> {
        Some(1024)
    }

    /// It finds them first. To delete a range would lock the gaps where new claims go.
    fn delete_claims<'a>(
        &self,
        driver: &'a mut dyn Driver,
        consumer: &str,
        until: &Timestamp,
        limit: u64,
    ) -> Pending<'a, u64> {
        let (consumer, until) = (consumer.to_owned(), until.0.clone());
        let delete = inbox_sql::mysql::DELETE_CLAIMS;
        Box::pin(async move {
            let parameters = [consumer.clone(), until.clone(), limit.to_string()];
            let ids = driver
                .query(inbox_sql::mysql::OLD_CLAIMS, &parameters)
                .await?
                .concat();
            if ids.is_empty() {
                return Ok(0);
            }
            let ids = serde_json::Value::from(ids).to_string();
            driver.execute(delete, &[ids, consumer, until]).await
        })
    }
}
