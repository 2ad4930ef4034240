//! With each driver, a transaction with `enqueue` against the same one with a hand-written insert. Its argument is the
//! milliseconds that each driver and database gets.

use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use chrono::{DateTime, SecondsFormat, Utc};
use outbox_driver_tests::{
    Client, Connect, Database, End, Error, Kind, OrderPlaced, Step, block_on, clients, each_driver,
};

const TARGET: f64 = 0.95;
/// Short rounds let both sides meet the same noise.
const TRANSACTIONS_PER_ROUND: u32 = 10;
const DATABASES: [&str; 3] = ["postgres", "sqlite", "mariadb"];

macro_rules! list {
    ($($driver:ident: [$($database:ident)*])*) => {
        const DRIVERS: &[(&str, Connect, &[&str])] =
            &[$((stringify!($driver), clients::$driver::connect, &[$(stringify!($database)),*])),*];
    };
}
each_driver!(list);

fn main() -> Result<ExitCode, Error> {
    let milliseconds = std::env::args()
        .nth(1)
        .map_or(Ok(2500), |text| text.parse())?;
    let mut lowest = f64::INFINITY;
    println!("| Driver | PostgreSQL | SQLite | MariaDB |\n|---|---|---|---|");
    for (driver, connect, databases) in DRIVERS {
        let mut line = format!("| {driver} |");
        for name in DATABASES {
            if databases.contains(&name) {
                let ratio = block_on(measure(
                    *connect,
                    Kind::named(name),
                    Duration::from_millis(milliseconds),
                ))?;
                lowest = lowest.min(ratio);
                line += &format!(" {ratio:.2}");
            }
            line += " |";
        }
        println!("{line}");
    }
    println!("\nThe lowest is {lowest:.3}, and the target is {TARGET}.");
    Ok(ExitCode::from(u8::from(lowest < TARGET)))
}

/// The median, over pairs of rounds, of the rate with `enqueue` over the rate by hand.
async fn measure(connect: Connect, kind: Kind, time: Duration) -> Result<f64, Error> {
    let database = Database::create(kind);
    let client = &mut *connect(&database.url).await?;
    client.migrate().await?;
    let create = Step::Sql("CREATE TABLE orders (id varchar(36) PRIMARY KEY)", vec![]);
    client.transaction(&[create], End::Commit).await?;

    let (start, mut ratios) = (Instant::now(), Vec::new());
    while ratios.len() < 3 || start.elapsed() < time {
        let mut seconds = [0.0; 2];
        let first = ratios.len() % 2 == 0;
        for is_by_hand in [first, !first] {
            seconds[usize::from(is_by_hand)] = round(client, kind, is_by_hand).await?;
        }
        ratios.push(seconds[1] / seconds[0]);
    }
    ratios.sort_by(f64::total_cmp);
    Ok(ratios[ratios.len() / 2])
}

async fn round(client: &mut dyn Client, kind: Kind, is_by_hand: bool) -> Result<f64, Error> {
    let insert_order = match kind {
        Kind::Postgres => "INSERT INTO orders VALUES ($1)",
        _ => "INSERT INTO orders VALUES (?)",
    };
    let start = Instant::now();
    for _ in 0..TRANSACTIONS_PER_ROUND {
        let event = OrderPlaced {
            order_id: uuid::Uuid::now_v7().to_string(),
            note: "x".repeat(200),
        };
        let order = Step::Sql(insert_order, vec![event.order_id.clone()]);
        let event = if is_by_hand {
            by_hand(kind, event)?
        } else {
            Step::Enqueue(event)
        };
        client.transaction(&[order, event], End::Commit).await?;
    }
    Ok(start.elapsed().as_secs_f64())
}

fn by_hand(kind: Kind, event: OrderPlaced) -> Result<Step<'static>, Error> {
    let payload = serde_json::to_string(&event)?;
    let now = DateTime::<Utc>::from(SystemTime::now());
    let values = vec![
        uuid::Uuid::now_v7().to_string(),
        "order".to_owned(),
        event.order_id,
        "OrderPlaced".to_owned(),
        "1".to_owned(),
        payload,
        now.to_rfc3339_opts(SecondsFormat::Micros, true),
        "{}".to_owned(),
    ];
    Ok(Step::Sql(kind.dialect().insert_statement(), values))
}
