//! A debug build of a library of 200 events, with and without our derive. Its dependencies are built already.

use std::fs;
use std::process::Command;
use std::time::Instant;

use crate::report::Figure;
use crate::rig::rounds;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub async fn run() -> Vec<Figure> {
    let project = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = 'events'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[dependencies]\n\
         outbox-runtime = {{ path = '{ROOT}/../../outbox-runtime' }}\nschemars = '1'\nserde = {{ version = '1', features = ['derive'] }}"
    );
    fs::write(project.path().join("Cargo.toml"), manifest).unwrap();
    let build = async |side: usize| {
        let (derive, key) = [
            (", outbox_runtime::OutboxEvent", "#[outbox(key)]"),
            ("", ""),
        ][side];
        let event = |number| {
            format!(
                "#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema{derive})] pub struct Event{number}V1 {{ \
                 {key} pub id: String, pub cents: u64, pub currency: String, pub items: Vec<String>, pub note: Option<String> }}\n"
            )
        };
        fs::write(
            project.path().join("lib.rs"),
            (0..200).map(event).collect::<String>(),
        )
        .unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .arg("build")
            .current_dir(&project)
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TARGET_DIR", format!("{ROOT}/target/events"));
        let started = Instant::now();
        outbox_testbed::run(&mut cargo);
        started.elapsed().as_secs_f64()
    };
    build(0).await;
    let [ours, plain] = rounds(5, build).await;
    vec![Figure::at_most(
        "Compiling 200 events, over serde and schemars alone",
        (ours / plain - 1.0) * 100.0,
        "%",
        15.0,
    )]
}
