//! Headers that are set once for a request.

use std::time::SystemTime;

use outbox_runtime::{Headers, OutboxEvent, Row, enqueue_all, migrate};

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(unordered)]
struct Ticked;

fn tenant(name: &str) -> Headers {
    Headers::new().with("tenant", name).unwrap()
}

fn headers(row: &Row) -> String {
    row.parameters()[7].clone()
}

fn now() -> String {
    headers(&Ticked.to_row().unwrap())
}

#[tokio::test]
async fn a_scope_reaches_each_way_of_writing() {
    let (pool, _files) = crate::databases::sqlite().await;
    migrate(&pool).await.unwrap();
    let mut tx = pool.begin().await.unwrap();
    let (early, own) = (
        Ticked.to_row().unwrap(),
        Ticked
            .to_row()
            .unwrap()
            .with_header("Tenant", "own")
            .unwrap(),
    );
    tenant("a")
        .scope(async { Ticked.enqueue(&mut tx).await })
        .await
        .unwrap();
    // These rows are made before their scopes begin.
    tenant("b").scope(Ticked.enqueue(&mut tx)).await.unwrap();
    tenant("c")
        .scope(enqueue_all(&mut tx, &[early, own]))
        .await
        .unwrap();
    tenant("d")
        .scope(Ticked.schedule(&mut tx, SystemTime::now()))
        .await
        .unwrap();
    Ticked.enqueue(&mut tx).await.unwrap();
    let all = sqlx::query_scalar(
        "SELECT headers FROM outbox UNION ALL SELECT headers FROM outbox_scheduled",
    );
    let all: Vec<String> = all.fetch_all(&mut *tx).await.unwrap();
    let expected = [
        r#"{"tenant":"a"}"#,
        r#"{"tenant":"b"}"#,
        r#"{"tenant":"c"}"#,
        r#"{"Tenant":"own"}"#,
        "{}",
        r#"{"tenant":"d"}"#,
    ];
    assert_eq!(all, expected);
}

#[tokio::test]
async fn a_scope_reaches_no_other_task_on_its_thread() {
    let request = async |name| {
        let work = async {
            let other = tokio::spawn(async { now() }).await.unwrap();
            (now(), other)
        };
        assert_eq!(
            tenant(name).scope(work).await,
            (format!(r#"{{"tenant":"{name}"}}"#), "{}".to_owned())
        );
    };
    tokio::join!(request("a"), request("b"));
    assert!(std::panic::catch_unwind(|| tenant("c").scope_blocking(|| panic!())).is_err());
    assert_eq!(now(), "{}");
}

#[test]
fn an_inner_scope_adds_and_wins() {
    let outer = tenant("outer").with("user", "7").unwrap();
    let inner = Headers::new().with("TENANT", "inner").unwrap();
    let seen = outer
        .clone()
        .scope_blocking(|| (inner.scope_blocking(now), Headers::current()));
    assert_eq!(seen, (r#"{"TENANT":"inner","user":"7"}"#.to_owned(), outer));
}

#[test]
fn a_scope_keeps_to_the_limits_of_a_row() {
    assert!(Headers::new().with("ce-id", "1").is_err() && Headers::new().with("a", "\n").is_err());
    let half = |name| Headers::new().with(name, "secret".repeat(1500)).unwrap();
    let error = half("a")
        .scope_blocking(|| half("b").scope_blocking(|| Ticked.to_row()))
        .unwrap_err();
    assert!(error.to_string().contains("past 16 KiB"));
    assert_eq!(format!("{:?}", half("a")), r#"{"a"}"#);
}
