//! A Cargo project in a git repository of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const PRELUDE: &str = "#![allow(dead_code, unused_imports)]
use std::collections::*;
use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
";
pub const EVENT: &str = "#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]";
pub const DATA: &str = "#[derive(Serialize, Deserialize, JsonSchema)]";

pub struct Project {
    pub root: PathBuf,
    _folder: tempfile::TempDir,
}

pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The same for every project, so that they share one build of their dependencies.
pub fn manifest(name: &str) -> String {
    let runtime = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../outbox-runtime");
    format!(
        r#"[package]
name = "{name}"
edition = "2024"

[dependencies]
outbox-runtime = {{ path = '{}' }}
chrono = {{ version = "0.4", default-features = false, features = ["serde", "std"] }}
jiff = {{ version = "0.2", default-features = false, features = ["serde", "std"] }}
rust_decimal = {{ version = "1", default-features = false, features = ["serde", "std"] }}
schemars = {{ version = "1", features = ["chrono04", "jiff02", "rust_decimal1", "uuid1"] }}
serde = {{ version = "1", features = ["derive"] }}
serde_json = {{ version = "1", features = ["raw_value"] }}
time = {{ version = "0.3", features = ["serde-well-known"] }}
uuid = {{ version = "1", features = ["serde", "v7"] }}
"#,
        runtime.display()
    )
}

impl Project {
    /// The name must be the test's own: Cargo tells the projects apart by it.
    pub fn new(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let project = Self {
            root: folder.path().join("repository"),
            _folder: folder,
        };
        project.write("Cargo.toml", &format!("[workspace]\n{}", manifest(name)));
        project.write(
            "Cargo.lock",
            &fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.lock")).unwrap(),
        );
        project.git(&["init", "--quiet", "--initial-branch=main"]);
        project
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Writes the library. `EVENT` and `DATA` stand for the derives.
    pub fn source(&self, source: &str) -> &Self {
        self.write(
            "src/lib.rs",
            &format!(
                "{PRELUDE}{}",
                source.replace("EVENT", EVENT).replace("DATA", DATA)
            ),
        );
        self
    }

    pub fn generate(&self) -> &Self {
        self.run(&["generate"]).exits(0);
        self
    }

    pub fn commit(&self) -> &Self {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=edit"]);
        self
    }

    pub fn release(&self, source: &str) -> &Self {
        self.source(source).generate().commit()
    }

    /// Edits, generates and checks.
    pub fn propose(&self, source: &str) -> Outcome {
        self.source(source).generate().check(&[])
    }

    pub fn check(&self, arguments: &[&str]) -> Outcome {
        self.run(&[&["check", "--format=json"], arguments].concat())
    }

    /// Runs Cargo itself.
    pub fn cargo(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(in_project(env!("CARGO"), &self.root).args(arguments))
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        outbox(&self.root, arguments)
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new("git");
        git.current_dir(&self.root).args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        ]);
        Outcome::of(git.args(arguments)).exits(0).stdout
    }
}

pub fn outbox(folder: &Path, arguments: &[&str]) -> Outcome {
    Outcome::of(
        in_project(env!("CARGO_BIN_EXE_cargo-outbox"), folder)
            .arg("outbox")
            .args(arguments),
    )
}

pub fn in_project(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env(
        "CARGO_TARGET_DIR",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/projects"),
    );
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("GITHUB_") || name.starts_with("CI_"))
    {
        command.env_remove(name);
    }
    command
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_INCREMENTAL", "0");
    command
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn findings(&self) -> Vec<Value> {
        let report: Value = serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}\n{}", self.stdout, self.stderr));
        report["findings"].as_array().unwrap().clone()
    }

    /// Asserts every finding, as `severity rule`, and the exit code that goes with them.
    #[track_caller]
    pub fn finds(self, expected: &[&str]) -> Self {
        let name = |finding: &Value| {
            format!("{} {}", finding["severity"], finding["rule"]).replace('"', "")
        };
        assert_eq!(
            self.findings().iter().map(name).collect::<Vec<_>>(),
            expected,
            "{}",
            self.stdout
        );
        self.exits(
            expected
                .iter()
                .any(|name| name.starts_with("breaking"))
                .into(),
        )
    }
}
