//! What every driver promises.

use std::cell::RefCell;
use std::sync::Barrier;
use std::task::Poll;

use ::sqlx09::Connection as _;
use outbox_driver_tests::End::{Commit, RollBack};
use outbox_driver_tests::Step::{
    Call, Claim, Enqueue, EnqueueAll, EnqueueRow, Migrate, Savepoint, Sql,
};
use outbox_driver_tests::{
    Client, Connect, Database, Error, Kind, OrderPlaced, Step, block_on, each_driver,
};
use outbox_runtime::{
    Connection, DatabaseError, Dialect, EnqueueError, EventId, MigrateError, OutboxEvent, Row,
};
use outbox_testbed::Proxy;

macro_rules! suites {
    ($($driver:ident: [$($database:ident)*])*) => {$(
        mod $driver {
            $(suites!(@ $driver $database);)*
        }
    )*};
    (@ $driver:ident sqlite) => { suites!(@ $driver sqlite, test); };
    (@ $driver:ident $database:ident) => { suites!(@ $driver $database, test, ignore = "needs a server"); };
    (@ $driver:ident $database:ident, $($attribute:meta),*) => {
        $(#[$attribute])*
        fn $database() {
            let kind = super::Kind::named(stringify!($database));
            super::conforms(stringify!($driver), outbox_driver_tests::clients::$driver::connect, kind);
        }
    };
}
each_driver!(suites);

/// The cases share one database, since installing the tables is most of their time.
fn conforms(driver: &str, connect: Connect, kind: Kind) {
    let database = Database::create(kind);
    let url = &database.url;
    block_on(async {
        let client = &mut *connect(url).await.unwrap();
        missing_tables_name_the_remedy(client, kind).await;
        a_foreign_table_is_refused(client).await;
        a_migration_stays_inside_the_callers_transaction(client, kind).await;
    });
    several_migrate_at_once(connect, url);
    block_on(async {
        let client = &mut *connect(url).await.unwrap();
        client.migrate().await.unwrap();
        let outbox = &mut Outbox::open(kind, url).await;
        events_commit_in_order_and_unchanged(client, outbox).await;
        events_roll_back(client, outbox).await;
        savepoints_take_their_events_with_them(client, outbox).await;
        a_refusal_keeps_its_code_and_hides_the_payload(client, outbox, kind).await;
        a_claim_is_given_once_and_freed_by_a_rollback(client).await;
        // mysql_async loses its place in any query that is dropped, and Diesel's SQLite wrapper needs a second thread.
        if kind == Kind::Postgres || !matches!(driver, "diesel_async" | "own_executor") {
            a_prune_that_is_dropped_spoils_no_transaction(client, outbox).await;
        }
        if kind != Kind::Postgres {
            nothing_is_written_once_the_server_has_rolled_back(connect, url, outbox).await;
        }
        if let Some(port) = database.port {
            // MySQL is asked whether the transaction is open, and locks several keys first. Diesel turns scripts on and off.
            let expected = match (kind, driver) {
                (Kind::MySql(_), "diesel2") => [4, 5, 4],
                (Kind::MySql(_), _) => [2, 3, 2],
                _ => [1, 1, 1],
            };
            assert_eq!(round_trips(connect, url, port).await, expected);
        }
    });
}

async fn missing_tables_name_the_remedy(client: &mut dyn Client, kind: Kind) {
    let error = refusal(client.transaction(&[Enqueue(order("a"))], Commit).await);
    let code = match kind {
        Kind::Postgres => "42P01",
        Kind::Sqlite => "1",
        Kind::MySql(_) => "42S02",
    };
    assert_eq!(error.code(), Some(code), "{error}");
    let message = error.to_string();
    let (cause, remedy) = message.split_once("; ").expect(&message);
    assert!(cause.contains("outbox"), "{message}");
    assert!(
        remedy.contains("run `outbox_runtime::migrate`"),
        "{message}"
    );
}

async fn a_foreign_table_is_refused(client: &mut dyn Client) {
    commit(client, &[sql("CREATE TABLE outbox (n integer)")]).await;
    let error = client.migrate().await.unwrap_err();
    assert!(
        matches!(error.downcast_ref(), Some(MigrateError::ForeignTable)),
        "{error}"
    );
    commit(client, &[sql("DROP TABLE outbox")]).await;
}

async fn a_migration_stays_inside_the_callers_transaction(client: &mut dyn Client, kind: Kind) {
    let outcome = client
        .transaction(&[Migrate, Enqueue(order("a"))], RollBack)
        .await;
    if let Kind::MySql(_) = kind {
        let error = outcome.unwrap_err();
        assert!(
            matches!(error.downcast_ref(), Some(MigrateError::InTransaction)),
            "{error}"
        );
    } else {
        outcome.unwrap();
    }
    missing_tables_name_the_remedy(client, kind).await;
}

fn several_migrate_at_once(connect: Connect, url: &str) {
    let start = Barrier::new(3);
    let migrate = async || {
        let client = connect(url).await;
        start.wait();
        client.unwrap().migrate().await.unwrap();
    };
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| block_on(migrate()));
        }
    });
}

async fn events_commit_in_order_and_unchanged(client: &mut dyn Client, outbox: &mut Outbox) {
    let events = ["z", "'; -- */ $1 ? :a \\ \"", "é🦀", "b", "a"].map(order);
    let rows = events.each_ref().map(|event| event.to_row().unwrap());
    let steps = [
        Enqueue(events[0].clone()),
        EnqueueRow(rows[1].clone().with_header("tenant", "acme").unwrap()),
        EnqueueAll(vec![]),
        EnqueueAll(rows[2..].to_vec()),
    ];
    commit(client, &steps).await;
    assert_eq!(outbox.new_events().await, events);
    let with_header = match outbox.connection.driver().dialect() {
        Dialect::Sqlite => "SELECT aggregateid FROM outbox WHERE headers LIKE '%tenant%acme%'",
        Dialect::MySql => {
            "SELECT CAST(aggregateid AS char) FROM outbox WHERE headers LIKE '%tenant%acme%'"
        }
        _ => "SELECT aggregateid FROM outbox WHERE headers ->> 'tenant' = 'acme'",
    };
    let keys = outbox.connection.driver().query(with_header, &[]).await;
    assert_eq!(keys.unwrap(), [[events[1].order_id.as_str()]]);
}

async fn events_roll_back(client: &mut dyn Client, outbox: &mut Outbox) {
    let steps = [Enqueue(order("a")), EnqueueAll(vec![row("b"), row("c")])];
    client.transaction(&steps, RollBack).await.unwrap();
    assert_eq!(outbox.new_events().await, []);
}

async fn savepoints_take_their_events_with_them(client: &mut dyn Client, outbox: &mut Outbox) {
    let steps = [
        Enqueue(order("before")),
        Savepoint(vec![Enqueue(order("undone"))], RollBack),
        Savepoint(vec![Enqueue(order("released"))], Commit),
        Enqueue(order("after")),
    ];
    client.transaction(&steps, RollBack).await.unwrap();
    assert_eq!(outbox.new_events().await, []);
    commit(client, &steps).await;
    assert_eq!(
        outbox.new_events().await,
        ["before", "released", "after"].map(order)
    );
}

async fn a_refusal_keeps_its_code_and_hides_the_payload(
    client: &mut dyn Client,
    outbox: &mut Outbox,
    kind: Kind,
) {
    let (rule, code) = match kind {
        // PostgreSQL quotes the whole row in this error's detail.
        Kind::Postgres => (
            "ALTER TABLE outbox ADD CONSTRAINT refused CHECK (aggregateid <> 'secret')",
            Some("23514"),
        ),
        Kind::MySql(_) => (
            "ALTER TABLE outbox ADD CONSTRAINT refused CHECK (aggregateid <> 'secret')",
            None,
        ),
        Kind::Sqlite => (
            "CREATE TRIGGER refused BEFORE INSERT ON outbox WHEN new.aggregateid = 'secret' \
             BEGIN SELECT raise(ABORT, 'refused'); END",
            None,
        ),
    };
    commit(client, &[sql(rule)]).await;
    let steps = [Enqueue(order("a")), Enqueue(order("secret"))];
    let error = refusal(client.transaction(&steps, Commit).await);
    let shown = format!("{error} {error:?}");
    assert!(
        shown.contains("refused") && !shown.contains("secret"),
        "{shown}"
    );
    assert!(code.is_none() || error.code() == code, "{shown}");
    assert_eq!(outbox.new_events().await, []);
}

async fn a_claim_is_given_once_and_freed_by_a_rollback(client: &mut dyn Client) {
    let [a, b] = [new_id(), new_id()];
    let twice = [Claim(a), Claim(a)];
    assert_eq!(
        client.transaction(&twice, RollBack).await.unwrap(),
        [true, false]
    );
    assert_eq!(commit(client, &twice).await, [true, false]);
    let steps = [Claim(a), Savepoint(vec![Claim(b)], RollBack), Claim(b)];
    assert_eq!(commit(client, &steps).await, [false, true, true]);

    commit(
        client,
        &[sql(
            "UPDATE outbox_inbox SET claimed_at = '2020-01-01 00:00:00'",
        )],
    )
    .await;
    assert_eq!(client.prune().await.unwrap(), 2);
    assert_eq!(commit(client, &[Claim(a)]).await, [true]);
}

async fn a_prune_that_is_dropped_spoils_no_transaction(
    client: &mut dyn Client,
    outbox: &mut Outbox,
) {
    // It is dropped at each of its waits in turn.
    for waits in 1.. {
        let (mut pruning, mut left) = (client.prune(), waits);
        let has_ended = std::future::poll_fn(|context| {
            let poll = pruning.as_mut().poll(context);
            left -= 1;
            if poll.is_pending() && left == 0 {
                return Poll::Ready(false);
            }
            poll.map(|_| true)
        });
        if has_ended.await {
            return;
        }
        drop(pruning);
        client
            .transaction(&[Enqueue(order("undone"))], RollBack)
            .await
            .unwrap();
        commit(client, &[Enqueue(order("kept"))]).await;
        assert_eq!(outbox.new_events().await, [order("kept")]);
    }
}

/// The driver does not see that statement end its transaction, as it does not see a deadlock do so.
async fn nothing_is_written_once_the_server_has_rolled_back(
    connect: Connect,
    url: &str,
    outbox: &mut Outbox,
) {
    let id = new_id();
    for call in [
        Enqueue(order("a")),
        EnqueueAll(vec![row("b"), row("c")]),
        Claim(id),
    ] {
        let steps = [
            sql("ROLLBACK"),
            call,
            Call(&|| panic!("the call has succeeded")),
        ];
        connect(url)
            .await
            .unwrap()
            .transaction(&steps, Commit)
            .await
            .unwrap_err();
    }
    assert_eq!(outbox.new_events().await, []);
    assert_eq!(
        commit(&mut *connect(url).await.unwrap(), &[Claim(id)]).await,
        [true]
    );
}

/// Of an enqueue, an enqueue of two keys, and a claim.
async fn round_trips(connect: Connect, url: &str, port: u16) -> Vec<u32> {
    let proxy = Proxy::start(port);
    let url = url.replace(&format!(":{port}/"), &format!(":{}/", proxy.port));
    let counts = RefCell::new(Vec::new());
    let count = || counts.borrow_mut().push(proxy.round_trips());
    // The first round prepares the statements.
    let round = || {
        let calls = [
            Enqueue(order("a")),
            EnqueueAll(vec![row("b"), row("c")]),
            Claim(new_id()),
        ];
        calls.into_iter().flat_map(|call| [call, Call(&count)])
    };
    let steps: Vec<_> = round().chain(round()).collect();
    commit(&mut *connect(&url).await.unwrap(), &steps).await;
    counts.take()[2..]
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .collect()
}

/// The table, as another connection sees it.
pub struct Outbox {
    connection: Box<dyn Connection>,
    seen: usize,
}

impl Outbox {
    pub async fn open(kind: Kind, url: &str) -> Self {
        let connection: Box<dyn Connection> = match kind {
            Kind::Postgres => Box::new(::sqlx09::PgConnection::connect(url).await.unwrap()),
            Kind::Sqlite => Box::new(::sqlx09::SqliteConnection::connect(url).await.unwrap()),
            Kind::MySql(_) => Box::new(::sqlx09::MySqlConnection::connect(url).await.unwrap()),
        };
        Self {
            connection,
            seen: 0,
        }
    }

    pub async fn new_events(&mut self) -> Vec<OrderPlaced> {
        let mut events = outbox_runtime::testing::enqueued(&mut *self.connection)
            .await
            .unwrap();
        let seen = std::mem::replace(&mut self.seen, events.len());
        events.split_off(seen)
    }
}

pub fn order(key: &str) -> OrderPlaced {
    OrderPlaced {
        order_id: key.to_owned(),
        note: format!("note of {key}"),
    }
}

fn row(key: &str) -> Row {
    order(key).to_row().unwrap()
}

pub fn new_id() -> EventId {
    uuid::Uuid::now_v7().into()
}

fn sql(statement: &'static str) -> Step<'static> {
    Sql(statement, vec![])
}

async fn commit(client: &mut dyn Client, steps: &[Step<'_>]) -> Vec<bool> {
    client.transaction(steps, Commit).await.unwrap()
}

fn refusal(outcome: Result<Vec<bool>, Error>) -> DatabaseError {
    match *outcome.unwrap_err().downcast().unwrap() {
        EnqueueError::Database(error) => error,
        other => panic!("{other}"),
    }
}
