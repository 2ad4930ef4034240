//! `cargo run` tells its story to the end.

use std::process::Command;

use outbox_testbed::{Postgres, run};

const ENDING: &str =
    "   Handled: 3. Duplicates dropped: 1.\n   Invoices: 2. Events left in the outbox: 0.\n";

fn shop() -> Command {
    Command::new(env!("CARGO_BIN_EXE_shop"))
}

#[test]
fn on_sqlite() {
    let story = run(shop().env_remove("DATABASE_URL"));
    assert!(story.ends_with(ENDING), "{story}");
}

#[test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
fn on_postgres() {
    let story = run(shop().env("DATABASE_URL", Postgres::shared().create_database()));
    assert!(story.ends_with(ENDING), "{story}");
}
