//! A new version without a downcast, with a real build of each release, the gate and the `outbox` binary.

use std::path::{Path, PathBuf};
use std::process::Command;

use outbox_testbed::{Postgres, run};

use crate::project::{Project, in_project};

const V1: &str =
    "EVENT #[outbox(V1)] pub struct PaidV1 { #[outbox(key)] pub order: u32, pub dollars: u16 }";
const V2: &str =
    "EVENT #[outbox(V2)] pub struct PaidV2 { #[outbox(key)] pub order: u32, pub cents: u32 }";
const UPCAST: &str = "impl From<PaidV1> for PaidV2 { fn from(old: PaidV1) -> Self { Self { order: old.order, cents: u32::from(old.dollars) * 100 } } }";

/// With no argument it prints the SQL that enqueues a payment of one dollar. Given a message, it prints its cents.
const MAIN: &str = r#"
use outbox_runtime::{Dialect, Envelope, OutboxEvent};
use rolling::*;
fn main() {
    match std::env::args().nth(1) {
        None => {
            let values = WRITES.to_row().unwrap().parameters().join("', '");
            print!("PREPARE i AS {}; EXECUTE i('{values}')", Dialect::Postgres.insert_statement());
        }
        Some(line) => match Envelope::from_json(line.as_bytes()).unwrap().decode() {
            Ok(received) => print!("{} ", (READS)(received.event)),
            Err(error) => print!("{:?} ", error.kind()),
        },
    }
}"#;

struct Release(PathBuf);

impl Release {
    /// Passes the gate, commits, and keeps the binary and the schemas.
    fn new(project: &Project, name: &str, source: &str, writes: u8, reads: u8) -> Self {
        let writes = [
            "PaidV1 { order: 7, dollars: 1 }",
            "PaidV2 { order: 7, cents: 100 }",
        ][usize::from(writes - 1)];
        let reads = [
            "|paid: PaidV1| u32::from(paid.dollars) * 100",
            "|paid: PaidV2| paid.cents",
        ][usize::from(reads - 1)];
        project.write(
            "src/main.rs",
            &MAIN.replace("WRITES", writes).replace("READS", reads),
        );
        project.propose(source).exits(0);
        project.commit();
        let folder = project.root.with_file_name(name);
        run(in_project(env!("CARGO"), &project.root)
            .args(["install", "--debug", "--offline", "--path", ".", "--root"])
            .arg(&folder));
        run(Command::new("cp")
            .arg("-R")
            .arg(project.root.join("schemas"))
            .arg(&folder));
        Self(folder)
    }

    fn run(&self, arguments: Option<&str>) -> String {
        run(Command::new(self.0.join("bin/rolling")).args(arguments))
    }
}

#[test]
#[ignore = "needs PostgreSQL and the outbox binary: run `cargo xtask test`"]
fn an_event_goes_from_v1_to_v2_through_a_rollback_and_v1_retires() {
    let (project, url) = (
        Project::new("rolling"),
        Postgres::shared().create_database(),
    );
    let outbox = |arguments: &[&str]| {
        let mut command =
            Command::new(Path::new(env!("CARGO_BIN_EXE_cargo-outbox")).with_file_name("outbox"));
        command.env("DATABASE_URL", &url).args(arguments);
        command
    };
    let pay = |release: &Release| {
        run(Postgres::shared()
            .client("psql")
            .args([&url, "-c", &release.run(None)]))
    };
    let may_deploy = |release: &Release| {
        outbox(&["verify", "--schemas"])
            .arg(release.0.join("schemas"))
            .output()
            .unwrap()
            .status
            .code()
    };
    let relay = || run(&mut outbox(&["relay", "--to", "stdout", "--until-empty"]));
    let consume = |release: &Release, lines: &str| {
        lines
            .lines()
            .map(|line| release.run(Some(line)))
            .collect::<String>()
    };
    let both = |v1: &str| {
        [
            &V1.replace("(V1)", v1),
            &V2.replace("(V2)", "(upcast_from = PaidV1)"),
            UPCAST,
        ]
        .concat()
    };
    run(&mut outbox(&["migrate"]));

    let before = Release::new(&project, "before", &V1.replace("(V1)", "()"), 1, 1);
    let readers = Release::new(&project, "readers", &both("()"), 1, 2);
    pay(&before);
    pay(&readers);
    let lines = relay();
    assert_eq!(
        [consume(&before, &lines), consume(&readers, &lines)],
        ["100 100 "; 2]
    );

    // Old and new writers run together. With v2 pending, a rollback may go one step, and not two.
    let writers = Release::new(&project, "writers", &both("(decode_only)"), 2, 2);
    pay(&readers);
    pay(&writers);
    assert_eq!(
        [may_deploy(&readers), may_deploy(&before)],
        [Some(0), Some(1)]
    );
    let retired = Release::new(&project, "retired", &V2.replace("(V2)", "(oldest)"), 2, 2);
    assert_eq!(may_deploy(&retired), Some(1));
    let lines = relay();
    assert_eq!(
        [&readers, &before, &retired].map(|release| consume(release, &lines)),
        ["100 100 ", "100 NewerVersion ", "RetiredVersion 100 "]
    );

    pay(&writers);
    assert_eq!(
        (may_deploy(&retired), consume(&retired, &relay())),
        (Some(0), "100 ".to_owned())
    );
}
