//! Inserting into `outbox`.

use super::MySql;
use crate::database::enqueue::{Enqueue, batch};
use crate::database::statement::{execute, query, sql};
use crate::driver::error::{DatabaseError, PacketTooLarge};
use crate::driver::{Driver, Pending};
use crate::row::Row;

/// A smaller statement is sent without asking for the limit, which is 16 MiB or more by default.
const SMALL_PACKET: usize = 128 * 1024;
/// More than the protocol adds to the parameters.
const FRAMING: usize = 256;

impl Enqueue for MySql {
    fn insert_statement(&self) -> &'static str {
        sql!("insert")
    }

    fn insert_one<'a>(&self, driver: &'a mut dyn Driver, row: &Row) -> Pending<'a, u64> {
        Box::pin(insert(driver, sql!("insert_checked"), row.parameters()))
    }

    fn insert_many<'a>(&self, driver: &'a mut dyn Driver, rows: &[Row]) -> Pending<'a, u64> {
        Box::pin(insert(driver, sql!("insert_many"), [batch(rows)]))
    }
}

/// The server hangs up on a packet that is too large, often before its error can be read.
pub(super) async fn insert<const N: usize>(
    driver: &mut dyn Driver,
    sql: &'static str,
    parameters: [String; N],
) -> Result<u64, DatabaseError> {
    let size = FRAMING + parameters.iter().map(String::len).sum::<usize>();
    let too_large = || DatabaseError::new(None, PacketTooLarge { size });
    if size > SMALL_PACKET {
        let read = |mut rows: Vec<[String; 1]>| rows.pop()?[0].parse::<usize>().ok();
        if size > query(driver, sql!("packet_limit"), [], read).await? {
            return Err(too_large());
        }
    }
    match execute(driver, sql, parameters).await {
        Err(error) if error.is_mysql(1153, "max_allowed_packet") => Err(too_large()),
        outcome => outcome,
    }
}
