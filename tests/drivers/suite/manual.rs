//! The examples of `docs/drivers.md`.

use std::fs;

use outbox_driver_tests::{Database, End, Error, Kind, OrderPlaced, Step, block_on, clients};
use outbox_runtime::OutboxEvent;

use crate::conformance::{Outbox, order};

const INSERT_ORDER: &str = "INSERT INTO orders VALUES ($1)";

diesel::table! {
    orders (id) {
        id -> Text,
    }
}

/// `$place` is spawned, as a web server would, which needs its future to be `Send`.
macro_rules! example {
    ($name:ident, $file:literal, $kind:ident, {$($import:item)*}, |$url:ident, $event:ident| $place:expr $(, $ignore:meta)?) => {
        #[test]
        $(#[$ignore])?
        fn $name() {
            mod page {
                use super::*;
                $($import)*
                include!(concat!("../manual/", $file));
                pub async fn run($url: String, $event: &OrderPlaced) -> Result<(), Error> {
                    $place
                }
            }
            places_an_order(Kind::$kind, |url| async { page::run(url, &order("a")).await });
        }
    };
}

example!(
    with_sqlx09,
    "sqlx.rs",
    Postgres,
    {
        use sqlx09 as sqlx;
    },
    |url, event| place(&sqlx::PgPool::connect(&url).await?, event).await,
    ignore = "needs a server"
);
example!(
    with_sqlx08,
    "sqlx.rs",
    Postgres,
    {
        use sqlx08 as sqlx;
    },
    |url, event| place(&sqlx::PgPool::connect(&url).await?, event).await,
    ignore = "needs a server"
);
example!(
    with_sea_orm1,
    "sea_orm.rs",
    Sqlite,
    {
        use sea_orm1 as sea_orm;
    },
    |url, event| place(&sea_orm::Database::connect(url).await?, event).await
);
example!(
    with_sea_orm2,
    "sea_orm.rs",
    Sqlite,
    {
        use sea_orm2 as sea_orm;
    },
    |url, event| place(&sea_orm::Database::connect(url).await?, event).await
);
example!(
    with_tokio_postgres,
    "tokio_postgres.rs",
    Postgres,
    {},
    |url, event| {
        let (mut client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        place(&mut client, event).await
    },
    ignore = "needs a server"
);
example!(
    with_diesel_async,
    "diesel_async.rs",
    Postgres,
    {},
    |url, event| place(&mut AsyncPgConnection::establish(&url).await?, event).await,
    ignore = "needs a server"
);
example!(
    with_diesel,
    "diesel.rs",
    Postgres,
    {},
    |url, event| place(&mut PgConnection::establish(&url)?, event),
    ignore = "needs a server"
);
example!(
    with_rusqlite,
    "rusqlite.rs",
    Sqlite,
    {},
    |url, event| place(
        &mut rusqlite::Connection::open(url.trim_start_matches("sqlite://"))?,
        event
    )
);

fn places_an_order<F>(kind: Kind, place: impl FnOnce(String) -> F)
where
    F: Future<Output = Result<(), Error>> + Send + 'static,
{
    let database = Database::create(kind);
    block_on(async {
        let mut client = clients::sqlx09::connect(&database.url).await.unwrap();
        let create = [Step::Sql("CREATE TABLE orders (id text)", vec![])];
        client.transaction(&create, End::Commit).await.unwrap();
        tokio::spawn(place(database.url.clone()))
            .await
            .unwrap()
            .unwrap();
        let mut outbox = Outbox::open(kind, &database.url).await;
        assert_eq!(outbox.new_events().await, [order("a")]);
    });
}

#[test]
fn the_page_holds_the_compiled_examples_and_each_is_short() {
    let page = include_str!("../../../docs/drivers.md");
    let blocks = page.split("```rust\n").skip(1);
    let mut shown: Vec<_> = blocks
        .map(|block| block.split("```").next().unwrap())
        .collect();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/manual")).unwrap();
    let mut compiled: Vec<_> = files
        .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    shown.sort_unstable();
    compiled.sort();
    assert_eq!(shown, compiled);
    assert!(shown.iter().all(|example| example.lines().count() <= 15));
}
