use diesel::backend::Backend;
use diesel::query_builder::{AstPass, QueryFragment, QueryId};
use diesel::serialize::ToSql;
use diesel::sql_types::Text;

/// `$wait` is `.await`, or nothing.
macro_rules! client {
    ($connection:ty, $base:ident, $migrate:ident, $prune:ident, $calls:tt $(.$wait:tt)?) => {
        impl Client for $connection {
            fn migrate(&mut self) -> Outcome<'_, ()> {
                Box::pin(async { Ok(outbox_runtime::$migrate(self)$(.$wait)??) })
            }

            fn prune(&mut self) -> Outcome<'_, u64> {
                Box::pin(async { Ok(inbox().$prune(self, std::time::Duration::ZERO)$(.$wait)??) })
            }

            fn transaction<'a>(&'a mut self, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
                type Manager = <$connection as $base>::TransactionManager;
                Box::pin(async move {
                    Manager::begin_transaction(self)$(.$wait)??;
                    let claims = async {
                        Ok(steps!(steps, &mut *self, $calls $(.$wait)?,
                            migrate => outbox_runtime::$migrate(&mut *self)$(.$wait)??,
                            sql(sql, values) => self.execute_returning_count(&Cached(sql, values))$(.$wait)??,
                            savepoint(inner, end) => Client::transaction(self, inner, *end).await?,
                        ))
                    };
                    let claims = claims.await;
                    match (&claims, end) {
                        (Ok(_), End::Commit) => Manager::commit_transaction(self)$(.$wait)??,
                        _ => Manager::rollback_transaction(self)$(.$wait)??,
                    }
                    claims
                })
            }
        }
    };
}

/// Diesel does not wait for a lock on SQLite unless it is told to.
const PATIENCE: &str = "PRAGMA busy_timeout = 30000";

pub mod diesel2 {
    use diesel::connection::{SimpleConnection, TransactionManager};
    use diesel::{Connection, MysqlConnection, PgConnection, SqliteConnection};

    use super::{Cached, PATIENCE};
    use crate::clients::steps;
    use crate::{Client, End, Outcome, Step, inbox};

    pub fn connect(url: &str) -> Outcome<'_, Box<dyn Client>> {
        Box::pin(async move {
            Ok(match url.split(':').next() {
                Some("postgres") => Box::new(PgConnection::establish(url)?) as _,
                Some("mysql") => Box::new(MysqlConnection::establish(url)?) as _,
                _ => {
                    let mut connection = SqliteConnection::establish(url)?;
                    connection.batch_execute(PATIENCE)?;
                    Box::new(connection) as _
                }
            })
        })
    }

    macro_rules! on {
        ($($connection:ty),*) => {$(
            client!($connection, Connection, migrate_blocking, prune_blocking,
                [enqueue_blocking, enqueue_all_blocking, claim_blocking]);
        )*};
    }
    on!(PgConnection, MysqlConnection, SqliteConnection);
}

pub mod diesel_async {
    use diesel_async::sync_connection_wrapper::SyncConnectionWrapper;
    use diesel_async::{
        AsyncConnection, AsyncConnectionCore, AsyncMysqlConnection, AsyncPgConnection,
        SimpleAsyncConnection, TransactionManager,
    };

    use super::{Cached, PATIENCE};
    use crate::clients::steps;
    use crate::{Client, End, Outcome, Step, inbox};

    type AsyncSqliteConnection = SyncConnectionWrapper<diesel::SqliteConnection>;

    pub fn connect(url: &str) -> Outcome<'_, Box<dyn Client>> {
        Box::pin(async move {
            Ok(match url.split(':').next() {
                Some("postgres") => Box::new(AsyncPgConnection::establish(url).await?) as _,
                Some("mysql") => {
                    let url = format!("{url}?prefer_socket=false");
                    Box::new(AsyncMysqlConnection::establish(&url).await?) as _
                }
                _ => {
                    let mut connection = AsyncSqliteConnection::establish(url).await?;
                    connection.batch_execute(PATIENCE).await?;
                    Box::new(connection) as _
                }
            })
        })
    }

    macro_rules! on {
        ($($connection:ty),*) => {$(
            client!($connection, AsyncConnection, migrate_in, prune_in,
                [enqueue_in, enqueue_all_in, claim_in].await);
        )*};
    }
    on!(
        AsyncPgConnection,
        AsyncMysqlConnection,
        AsyncSqliteConnection
    );
}

/// Prepared once, as the query builder's statements are. `sql_query` would be an easier rival in the benchmark.
struct Cached<'a>(&'a str, &'a [String]);

impl<DB: Backend> QueryFragment<DB> for Cached<'_>
where
    String: ToSql<Text, DB>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, DB>) -> diesel::QueryResult<()> {
        out.push_sql(self.0);
        let mut values = self.1.iter();
        values.try_for_each(|text| out.push_bind_param_value_only::<Text, _>(text))
    }
}

impl QueryId for Cached<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}
