//! Development tasks: `cargo xtask TASK`.

mod bench_check;
mod bench_gate;
mod debezium;
mod languages;
mod minimum_rust;
mod release;
mod released_manual;

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, ExitCode};
use std::{env, fs};

use outbox_testbed::{Download, Program, cargo, root, wait_until};

const USAGE: &str = "\
usage: cargo xtask test [FILTER…]    every test, those that need a server too
       cargo xtask install           only install what the build and the tests need
       cargo xtask kill-test [N]     N kills (100) for each broker and mode
       cargo xtask debezium          the connector configuration, in real Debezium
       cargo xtask minimum-rust      build on the oldest Rust that the crates name
       cargo xtask features          each of the runtime's features, alone
       cargo xtask languages         lint and type-check the TypeScript, Python and Go
       cargo xtask release           pins, packages, features, rustdoc and alert rules
       cargo xtask bench [PART…]     measure against the peers, and rewrite docs/performance.md
       cargo xtask bench-drivers     each driver's enqueue, against a hand-written insert
       cargo xtask bench-gate        the time that checking, comparing and exporting 500 contracts takes";

/// The two binaries come last.
const PUBLISHED: &[&str] = &[
    "outbox-derive",
    "outbox-runtime",
    "outbox-broker",
    "outbox-contract",
    "outbox-relay",
    "outbox-store",
    "outbox-consumer",
    "outbox-cli",
    "cargo-outbox",
];

/// A test of the binary runs again in CDC mode only if a line here is part of its name.
const ALSO_IN_CDC_MODE: &str = include_str!("../../../tests/operate/also_in_cdc_mode.txt");

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let outcome = match arguments.split_first() {
        Some((task, filters)) if task == "test" => test(filters),
        Some((task, [])) if task == "install" => install(),
        Some((task, kills @ ([] | [_]))) if task == "kill-test" => {
            kill_test(kills.first().map_or("100", String::as_str))
        }
        Some((task, [])) if task == "debezium" => install().map(|()| debezium::test()),
        Some((task, parts)) if task == "bench" => with_servers(
            cargo()
                .args([
                    "run",
                    "--release",
                    "--manifest-path",
                    "tools/benches/Cargo.toml",
                    "--",
                ])
                .args(parts)
                .envs(outbox_testbed::AWS_ENVIRONMENT),
        ),
        Some((task, [])) if task == "bench-drivers" => {
            with_servers(in_drivers("run").arg("--release"))
        }
        Some((task, [])) if task == "minimum-rust" => minimum_rust::check(),
        Some((task, [])) if task == "features" => release::each_driver_alone(),
        Some((task, [])) if task == "languages" => languages::check(),
        Some((task, [])) if task == "release" => release::check(),
        Some((task, [])) if task == "bench-gate" => {
            bench_gate::run().and_then(|()| bench_check::run().map_err(|error| error.to_string()))
        }
        _ => Err(USAGE.to_owned()),
    };
    outcome.map_or_else(
        |message| {
            eprintln!("{message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The tests with servers mostly wait, and the others mostly compile, so the two halves run side by side.
fn test(filters: &[String]) -> Result<(), String> {
    install()?;
    succeed(cargo().args(["test", "--workspace", "--no-run"]))?;
    let log = tempfile::NamedTempFile::new()
        .map_err(|error| format!("cannot make a temporary file: {error}"))?;
    let output = || {
        log.as_file()
            .try_clone()
            .map_err(|error| format!("cannot open the log: {error}"))
    };
    let [mut plain, mut served, mut in_cdc] = [cargo(), cargo(), cargo()];
    plain
        .args(["test", "--workspace", "--no-fail-fast", "--"])
        .args(filters);
    released_manual::include_in(&mut plain)?;
    served
        .args([
            "test",
            "--workspace",
            "--tests",
            "--no-fail-fast",
            "--",
            "--ignored",
            "--test-threads=3",
        ])
        .args(filters);
    in_cdc
        .args([
            "test",
            "--workspace",
            "--test",
            "operate",
            "--",
            "--ignored",
            "--test-threads=3",
        ])
        .env("OUTBOX_MODE", "cdc");
    let asking: Vec<_> = ALSO_IN_CDC_MODE
        .lines()
        .filter(|name| filters.is_empty() || filters.iter().any(|filter| name.contains(filter)))
        .collect();
    in_cdc.args(&asking);
    served.stdout(output()?).stderr(output()?);
    in_cdc.stdout(output()?).stderr(output()?);
    let served = std::thread::spawn(move || {
        with_servers(&mut served).and(if asking.is_empty() {
            Ok(())
        } else {
            with_servers(&mut in_cdc)
        })
    });
    let plain = succeed(&mut plain);
    let drivers = with_servers(
        in_drivers("test")
            .args(["--", "--include-ignored"])
            .args(filters),
    );
    eprintln!("\nWaiting for the tests that need servers.");
    let served = served
        .join()
        .unwrap_or_else(|_| Err("the servers did not stop".to_owned()));
    print!(
        "{}",
        String::from_utf8_lossy(&fs::read(log.path()).unwrap_or_default())
    );
    plain.and(drivers).and(served)
}

/// The drivers have a workspace of their own, which shares this one's `target` folder.
fn in_drivers(task: &str) -> Command {
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let mut cargo = cargo();
    cargo
        .args([
            task,
            "--locked",
            "--manifest-path",
            "tests/drivers/Cargo.toml",
        ])
        .env("CARGO_TARGET_DIR", root().join(target));
    cargo
}

fn succeed(command: &mut Command) -> Result<(), String> {
    let status = command
        .status()
        .map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
    if status.success() {
        Ok(())
    } else {
        Err("the task failed; see above".to_owned())
    }
}

fn kill_test(kills: &str) -> Result<(), String> {
    let arguments = [
        "test",
        "--workspace",
        "--test",
        "operate",
        "--test",
        "store",
        "--",
        "--ignored",
        "--nocapture",
        "--test-threads=1",
        "kill::",
    ];
    let seed = env::var("OUTBOX_SEED").unwrap_or_else(|_| std::process::id().to_string());
    with_servers(
        cargo()
            .args(arguments)
            .env("OUTBOX_KILLS", kills)
            .env("OUTBOX_SEED", seed),
    )
}

fn install() -> Result<(), String> {
    Program::BUILD
        .iter()
        .chain(Program::ALL)
        .try_for_each(Program::ensure)?;
    Download::ALL
        .iter()
        .try_for_each(|download| download.ensure().map(drop))
}

/// Runs a command whose tests start servers, and returns once all of those are gone.
fn with_servers(command: &mut Command) -> Result<(), String> {
    install()?;
    // Under root, servers run as another user, who must be able to pass through.
    let scratch = tempfile::Builder::new()
        .prefix("outbox-")
        .permissions(fs::Permissions::from_mode(0o755))
        .tempdir();
    let scratch = scratch.map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let outcome = succeed(command.env("TMPDIR", scratch.path()));
    wait_until("the servers have stopped", || {
        !fs::read_dir(scratch.path())
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| entry.path().join("pid").exists())
    });
    outcome
}

/// What `cargo metadata` says of each.
fn published_packages(cargo: &mut Command) -> Result<Vec<serde_json::Value>, String> {
    let metadata = outbox_testbed::run(cargo.args(["metadata", "--no-deps", "--format-version=1"]));
    let metadata: serde_json::Value =
        serde_json::from_str(&metadata).map_err(|error| error.to_string())?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    Ok(packages
        .filter(|package| PUBLISHED.iter().any(|name| package["name"] == *name))
        .cloned()
        .collect())
}

/// Builds a package's binary with optimizations, and gives its path.
fn build_release(package: &str, binary: &str) -> Result<std::path::PathBuf, String> {
    let mut build = cargo();
    build.args([
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
        "--package",
        package,
        "--bin",
        binary,
    ]);
    let output = build
        .stderr(std::process::Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .flatten();
    messages
        .filter_map(|message| Some(message["executable"].as_str()?.into()))
        .last()
        .ok_or_else(|| format!("cannot build {binary}"))
}
