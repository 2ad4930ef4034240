//! An event-sourced aggregate, on SQLite in memory.

mod model;

use std::error::Error;

use chrono::{DateTime, Utc};
use model::{AccessEvent, AccessGrantedV1, AccessRevokedV1, Entitlements, MailingList};
use outbox_runtime::Personal;
use outbox_store::{AsOf, Store};
use sqlx::sqlite::{SqlitePool, SqlitePoolOptions};

type Buggy = Entitlements<1>;
type Correct = Entitlements<2>;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .connect("sqlite::memory:")
        .await?;
    outbox_runtime::migrate(&pool).await?;
    let store = Store::new(pool.clone());

    println!("1. Grants and revocations are appended, if the state allows them.");
    for (day, user, is_grant, feature) in [
        (1, "user-1", true, "export"),
        (2, "user-1", true, "reports"),
        (2, "user-2", true, "export"),
        (4, "user-1", true, "export"),
        (5, "user-1", false, "reports"),
    ] {
        let at = march(day)?;
        let outcome = store
            .execute(user, |state: &Correct| {
                decide(state, user, is_grant, feature, at)
            })
            .await;
        let outcome = outcome.map_or_else(
            |error| format!("refused: {error}"),
            |appended| format!("version {}", appended.version),
        );
        println!(
            "   March {day}: {} {feature}, {user}: {outcome}",
            if is_grant { "grant" } else { "revoke" }
        );
    }

    println!("\n2. The past is still there.");
    let then = store
        .load_as_of::<Correct>("user-1", AsOf::Time(march(3)?.into()))
        .await?;
    println!(
        "   Entitlements of user-1 as of March 3: {:?}",
        then.state.features
    );

    println!("\n3. A new projection is built from history.");
    let projector = store.projector(MailingList);
    projector.catch_up().await?;
    print_mailing_list(&pool).await?;

    println!("\n4. A release with a bug revokes everything at once, and saves a snapshot of that.");
    println!(
        "   With the bug:      {:?}",
        store.load::<Buggy>("user-1").await?.state.features
    );
    println!(
        "   The corrected fold: {:?}",
        store.load::<Correct>("user-1").await?.state.features
    );

    println!(
        "\n5. user-1 asks to be erased. Their key is destroyed, and their history still folds."
    );
    store.shred("user-1").await?;
    let state = store.load::<Correct>("user-1").await?.state;
    println!(
        "   Entitlements: {:?}. Contact: {:?}",
        state.features, state.contact
    );
    projector.catch_up().await?;
    print_mailing_list(&pool).await
}

fn decide(
    state: &Correct,
    user: &str,
    is_grant: bool,
    feature: &str,
    at: DateTime<Utc>,
) -> Result<Vec<AccessEvent>, &'static str> {
    let (contact, user, feature) = (
        Personal::new(user, format!("{user}@example.com")),
        user.to_owned(),
        feature.to_owned(),
    );
    match (is_grant, state.features.contains(&feature)) {
        (true, false) => Ok(vec![AccessEvent::Granted(AccessGrantedV1 {
            user,
            feature,
            contact,
            at,
        })]),
        (false, true) => Ok(vec![AccessEvent::Revoked(AccessRevokedV1 {
            user,
            feature,
            at,
        })]),
        (true, true) => Err("it is granted already"),
        (false, false) => Err("it is not granted"),
    }
}

fn march(day: u8) -> Result<DateTime<Utc>, chrono::ParseError> {
    format!("2026-03-{day:02}T12:00:00Z").parse()
}

async fn print_mailing_list(pool: &SqlitePool) -> Result<(), Box<dyn Error>> {
    let rows = sqlx::query_as::<_, (String, String, Option<String>)>(
        "SELECT * FROM mailing_list ORDER BY 1, 2",
    );
    for (feature, user, contact) in rows.fetch_all(pool).await? {
        println!(
            "   {feature}: {user}, {}",
            contact.as_deref().unwrap_or("erased")
        );
    }
    Ok(())
}
