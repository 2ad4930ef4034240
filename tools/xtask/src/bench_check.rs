//! Holds the CPU time of `cargo outbox check` after an edit of one event against that of `cargo test --no-run`.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::process::Command;

const ROUNDS: usize = 3;
const SHARED: &str = r#"#![allow(dead_code)]
use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
#[derive(Serialize, Deserialize, JsonSchema)] pub struct Money { cents: u32, currency: Currency }
#[derive(Serialize, Deserialize, JsonSchema)] pub enum Currency { Eur, Usd, Gbp }
#[derive(Serialize, Deserialize, JsonSchema)] pub struct Line { sku: String, quantity: u16, price: Money }
#[derive(Serialize, Deserialize, JsonSchema)] #[serde(tag = "by")] pub enum Payment { Card { last: String }, Cash }
"#;

pub fn run() -> Result<(), Box<dyn std::error::Error>> {
    let tool = crate::build_release("cargo-outbox", "cargo-outbox")?;
    let (folder, runtime) = (
        tempfile::tempdir()?,
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../outbox-runtime"),
    );
    let root = folder.path();
    let manifest = format!(
        "[package]\nname = \"events\"\nedition = \"2024\"\n[dependencies]\noutbox-runtime.path = '{}'\nschemars = \"1\"\nserde = {{ version = \"1\", features = [\"derive\"] }}\n",
        runtime.display()
    );
    fs::create_dir(root.join("src"))?;
    fs::write(root.join("Cargo.toml"), manifest)?;
    fs::write(root.join(".gitignore"), "target\n")?;
    // The shell's `times` gives the user and system time of its children.
    let cpu = |command: &str| -> Result<f64, Box<dyn std::error::Error>> {
        let script = format!("{command} >&2 && times");
        let output = Command::new("sh")
            .args(["-c", &script])
            .env("TOOL", &tool)
            .env_remove("CARGO_TARGET_DIR")
            .current_dir(root)
            .output()?;
        if !output.status.success() {
            return Err(format!(
                "`{command}` failed: {}",
                String::from_utf8_lossy(&output.stderr)
            )
            .into());
        }
        let seconds = |time: &str| {
            let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
            Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.parse::<f64>().ok()?)
        };
        Ok(String::from_utf8(output.stdout)?
            .split_whitespace()
            .filter_map(seconds)
            .sum())
    };
    cpu("git init --quiet --initial-branch=main")?;
    for events in [50, 500] {
        let edit = |round| fs::write(root.join("src/lib.rs"), source(events, round));
        edit(0)?;
        cpu(
            r#""$TOOL" generate && git add --all && git -c user.name=bench -c user.email=bench@example.com commit --quiet --message=release"#,
        )?;
        let first = cpu(r#""$TOOL" check --against HEAD"#)?;
        cpu("cargo test --no-run")?;
        let (mut builds, mut checks) = (Vec::new(), Vec::new());
        for round in 1..=ROUNDS {
            edit(round)?;
            builds.push(cpu("cargo test --no-run")?);
            // The file is stale, since `generate` would do the build that is to be timed.
            checks.push(cpu(r#"{ "$TOOL" check; [ $? = 1 ]; }"#)?);
        }
        let [build, check] = [builds, checks].map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        println!(
            "check, after an edit of one of {events} events: {check:.1} s of CPU, {:.1} times `cargo test --no-run`; the first check took {first:.1} s",
            check / build
        );
        fs::remove_dir_all(root.join("schemas"))?;
    }
    Ok(())
}

/// In each round, the first event gains a field.
fn source(events: usize, round: usize) -> String {
    let mut source = SHARED.to_owned();
    for index in 0..events {
        let added: Vec<_> = (0..if index == 0 { round } else { 0 })
            .map(|field| format!("added{field}: Option<u8>"))
            .collect();
        let _ = writeln!(
            source,
            "#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)] pub struct Event{index}V1 {{ #[outbox(key)] id: String, lines: Vec<Line>, total: Money, payment: Payment, note{index}: Option<String>, {} }}",
            added.join(", ")
        );
    }
    source
}
