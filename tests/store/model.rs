//! A ledger, and projections of it.

use std::marker::PhantomData;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use outbox_runtime::{EventSet, OutboxEvent, Personal};
use outbox_store::{
    Aggregate, Appended, BoxError, Pool, Projection, Recorded, Shredded, Snapshots, Store,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account")]
pub struct PaidV1 {
    #[outbox(key)]
    pub account: String,
    pub dollars: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV1)]
pub struct PaidV2 {
    #[outbox(key)]
    pub account: String,
    pub cents: i64,
    pub note: String,
    #[outbox(occurred_at)]
    pub at: SystemTime,
}

impl From<PaidV1> for PaidV2 {
    fn from(old: PaidV1) -> Self {
        Self {
            account: old.account,
            cents: old.dollars * 100,
            note: String::new(),
            at: UNIX_EPOCH,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "account")]
pub struct Named {
    #[outbox(key)]
    pub account: String,
    pub name: Personal<String>,
    pub relatives: Vec<Personal<Relative>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Relative {
    pub relation: String,
    pub name: Personal<String>,
}

#[derive(Clone, Debug, PartialEq, EventSet)]
pub enum Event {
    Paid(PaidV2),
    Named(Named),
}

pub fn paid(account: &str, cents: i64) -> Event {
    Event::Paid(PaidV2 {
        account: account.to_owned(),
        cents,
        note: String::new(),
        at: second(cents.unsigned_abs()),
    })
}

/// The account is the subject.
pub fn named(account: &str) -> Event {
    Event::Named(Named {
        account: account.to_owned(),
        name: Personal::new(account, "a name".to_owned()),
        relatives: Vec::new(),
    })
}

pub fn second(second: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(second)
}

fn micros(time: SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH).unwrap().as_micros()
}

/// A number that depends on every amount, and on their order.
pub fn mix(digest: i64, cents: i64) -> i64 {
    (digest * 31 + cents) % 1_000_000_007
}

/// `FOLD` is the version of its snapshots, or 0 for none.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Account")]
pub struct Account<const FOLD: u32 = 0> {
    pub cents: i64,
    pub digest: i64,
    pub names: Vec<Personal<String>>,
    /// Personal data that the fold has taken out of its mark.
    pub greeting: String,
}

impl<const FOLD: u32> Aggregate for Account<FOLD> {
    const NAME: &str = "account";
    const PUBLISH: bool = FOLD == 1;
    type Event = Event;

    fn apply(&mut self, event: &Event) {
        match event {
            Event::Paid(paid) => {
                // Version 2 of the fold gives other results.
                self.cents += if FOLD == 2 { -paid.cents } else { paid.cents };
                self.digest = mix(self.digest, paid.cents);
            }
            Event::Named(named) => {
                self.names.push(named.name.clone());
                self.names.extend(
                    named
                        .relatives
                        .iter()
                        .filter_map(Personal::get)
                        .map(|relative| relative.name.clone()),
                );
                self.greeting += named.name.get().map_or("?", String::as_str);
            }
        }
    }

    fn snapshots() -> Option<Snapshots<Self>> {
        (FOLD > 0).then(|| Snapshots::every(2, FOLD))
    }
}

/// Appends to the end of a stream.
pub async fn add<P: Pool>(store: &Store<P>, account: &str, events: &[Event]) -> Appended {
    store
        .execute(account, |_: &Account| Ok::<_, String>(events.to_vec()))
        .await
        .unwrap()
}

/// The same statements on either kind of connection.
pub trait Sql: Send + 'static {
    fn run(&mut self, sql: String) -> impl Future<Output = Result<(), BoxError>> + Send;
}

macro_rules! sql_for {
    ($($connection:ty),*) => {$(
        impl Sql for $connection {
            async fn run(&mut self, sql: String) -> Result<(), BoxError> {
                Ok(sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(self).await.map(drop)?)
            }
        }
    )*};
}
sql_for!(sqlx::PgConnection, sqlx::SqliteConnection);

/// Keeps the table `totals<VERSION>`.
pub struct Totals<C, const VERSION: u32, const INLINE: bool>(PhantomData<fn(C)>);

pub fn totals<const VERSION: u32, const INLINE: bool, P: Pool>(
    _: &P,
) -> Totals<P::Connection, VERSION, INLINE> {
    Totals(PhantomData)
}

impl<C: Sql, const VERSION: u32, const INLINE: bool> Projection for Totals<C, VERSION, INLINE> {
    const NAME: &str = "totals";
    const VERSION: u32 = VERSION;
    const INLINE: bool = INLINE;
    type Connection = C;
    type Event = Event;

    async fn set_up(&self, db: &mut C) -> Result<(), BoxError> {
        let columns =
            "account text PRIMARY KEY, events bigint, digest bigint, name text, named_at bigint";
        db.run(format!(
            "CREATE TABLE IF NOT EXISTS totals{VERSION} ({columns}); DELETE FROM totals{VERSION}"
        ))
        .await
    }

    async fn apply(&self, db: &mut C, recorded: Recorded<Event>) -> Result<(), BoxError> {
        let change = match recorded.event {
            Event::Paid(paid) => format!("digest = (digest * 31 + {}) % 1000000007", paid.cents),
            Event::Named(named) => named.name.get().map_or("name = NULL".to_owned(), |name| {
                format!(
                    "name = '{name}', named_at = {}",
                    micros(recorded.recorded_at)
                )
            }),
        };
        let account = recorded.key;
        db.run(format!(
            "INSERT INTO totals{VERSION} VALUES ('{account}', 0, 0, NULL, 0) ON CONFLICT DO NOTHING; \
             UPDATE totals{VERSION} SET events = events + 1, {change} WHERE account = '{account}'"
        ))
        .await
    }

    async fn forget(&self, db: &mut C, shredded: &Shredded) -> Result<(), BoxError> {
        let (subject, at) = (&shredded.subject, micros(shredded.at));
        db.run(format!("UPDATE totals{VERSION} SET name = NULL WHERE account = '{subject}' AND named_at <= {at}")).await
    }
}

/// Asserts that a table of totals is what a plain fold of every stream gives.
macro_rules! assert_folds {
    ($pool:expr, $table:literal) => {{
        let accounts = "SELECT DISTINCT aggregateid FROM outbox_events WHERE aggregatetype = 'account' ORDER BY 1";
        let mut folds = Vec::new();
        for account in sqlx::query_scalar::<_, String>(accounts).fetch_all($pool).await.unwrap() {
            let loaded = outbox_store::Store::new($pool.clone()).load::<crate::model::Account>(&account).await.unwrap();
            folds.push((account, loaded.version.cast_signed(), loaded.state.digest));
        }
        let rows = sqlx::query_as::<_, (String, i64, i64)>(concat!(
            "SELECT account, events, digest FROM ",
            $table,
            " ORDER BY 1"
        ));
        assert!(!folds.is_empty());
        assert_eq!(rows.fetch_all($pool).await.unwrap(), folds);
    }};
}
pub(crate) use assert_folds;
