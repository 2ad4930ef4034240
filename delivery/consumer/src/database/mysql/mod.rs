//! MySQL and MariaDB. A statement that writes reaches its rows by their unique key, in a join whose order is forced: a scan
//! would wait for every row that another handler holds.

mod claims;
mod leases;
mod parked;

use super::statement::{Connected, Session};

pub(super) struct MySql<'a>(pub Session<'a>);

impl Connected for MySql<'_> {
    fn session(&mut self) -> Session<'_> {
        self.0.reborrow()
    }
}

/// What only a broker's reader asks for.
#[cfg(all(test, feature = "sqlx09-mysql"))]
mod tests {
    use std::time::Duration;

    use outbox_testbed::{MySql, Vendor};
    use sqlx::{Connection, MySqlConnection};
    use uuid::Uuid;

    use crate::database::parked::ParkStatus;
    use crate::message::{KeyHash, Message};

    async fn connect(vendor: Vendor) -> MySqlConnection {
        let url = MySql::shared(vendor).create_database();
        let mut connection = MySqlConnection::connect(&url).await.unwrap();
        outbox_runtime::migrate(&mut connection).await.unwrap();
        connection
    }

    #[tokio::test]
    #[ignore = "needs MySQL and MariaDB: run `cargo xtask test`"]
    async fn a_lease_has_one_holder_until_it_runs_out_or_is_given_up() {
        for vendor in [Vendor::MySql, Vendor::MariaDb] {
            let mut connection = connect(vendor).await;
            let mut database = crate::database::on(&mut connection, "c");
            let ([a, b], long) = ([1, 2].map(Uuid::from_u128), Duration::from_secs(600));
            for (holder, time, gets_it) in [
                (a, long, true),
                (b, long, false),
                (a, Duration::ZERO, true),
                (b, long, true),
                (a, long, false),
            ] {
                assert_eq!(database.take_lease(holder, time).await.unwrap(), gets_it);
            }
            for holder in [a, b] {
                database.give_up_lease(holder).await.unwrap();
                assert_eq!(database.take_lease(a, long).await.unwrap(), holder == b);
            }
        }
    }

    #[tokio::test]
    #[ignore = "needs MariaDB: run `cargo xtask test`"]
    async fn more_events_than_fit_in_a_packet_are_parked_in_order() {
        let (mut connection, key) = (connect(Vendor::MariaDb).await, KeyHash::new("a", "k"));
        let mut database = crate::database::on(&mut connection, "c");
        let messages = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].map(|byte| {
            let mut message = Message::new(&[("a", "b")], &vec![byte; 900_000]);
            message.key_hash = key.clone();
            message
        });
        let events = messages
            .each_ref()
            .map(|message| (message, ParkStatus::WAITING));
        database.park(&events).await.unwrap();
        assert_eq!(database.survey().await.unwrap().waiting, 10);
        let first = database.first_of(&key, 100).await.unwrap();
        let payloads = first.iter().map(|event| event.message.payload());
        assert!(payloads.eq(messages[..4].iter().map(Message::payload)));
    }
}
