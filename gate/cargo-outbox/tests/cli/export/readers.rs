//! The exported readers, checked and run by their languages' own tools.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use outbox_testbed::{node, node_tool, python, run};
use serde_json::{Value, json};

use super::export;

pub struct Readers(PathBuf);

impl Readers {
    pub fn export(schemas: &Path, out: &Path) -> Self {
        Self::export_with(schemas, out, &[])
    }

    pub fn export_with(schemas: &Path, out: &Path, options: &[&str]) -> Self {
        for target in ["typescript", "python", "json-schema"] {
            export(target, schemas, out, options).exits(0);
        }
        let strictest = [
            "--strict",
            "--noUncheckedIndexedAccess",
            "--noUnusedLocals",
            "--erasableSyntaxOnly",
        ];
        // With every other setting as it comes, and then for Node.
        run(node_tool("tsc")
            .current_dir(out)
            .args(strictest)
            .args(["--noEmit", "events.ts"]));
        run(node_tool("tsc").current_dir(out).args([
            "--noCheck",
            "--target",
            "es2022",
            "--module",
            "commonjs",
            "events.ts",
        ]));
        run(python()
            .current_dir(out)
            .args(["-m", "mypy", "--strict", "events.py"]));
        Self(out.to_owned())
    }

    /// Each language's name, with each question and its answer.
    pub fn ask<'a>(&self, questions: &'a [Value]) -> Vec<(&'static str, &'a Value, Value)> {
        let lines = questions
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join("\n");
        fs::write(self.0.join("questions"), lines).unwrap();
        let ask = |language, command: &mut Command| {
            let answers = run(command.stdin(File::open(self.0.join("questions")).unwrap()));
            assert_eq!(answers.lines().count(), questions.len());
            let answers = answers
                .lines()
                .map(|line| serde_json::from_str(line).unwrap());
            questions
                .iter()
                .zip(answers)
                .map(|(asked, answer)| (language, asked, answer))
                .collect::<Vec<_>>()
        };
        [
            ask(
                "TypeScript",
                node().arg("checks/read.js").arg(self.0.join("events.js")),
            ),
            ask(
                "Python",
                python().arg("checks/read.py").env("PYTHONPATH", &self.0),
            ),
        ]
        .concat()
    }

    #[track_caller]
    pub fn assert_read(&self, samples: &[(String, u64, Value)]) {
        let questions = samples
            .iter()
            .map(|(name, version, sample)| question(name, *version, &sample.to_string()));
        let questions = questions.collect::<Vec<_>>();
        let answers = self.ask(&questions).into_iter();
        let refused = answers.filter(|(.., answer)| answer.get("read").is_none());
        let mut refused = refused
            .map(|(language, asked, answer)| format!("{language}: {asked}: {answer}"))
            .collect::<Vec<_>>();
        refused.extend(super::refused_by_schemas(&self.0, samples));
        assert!(
            !samples.is_empty() && refused.is_empty(),
            "{}",
            refused.join("\n")
        );
    }
}

pub fn question(name: &str, version: u64, payload: &str) -> Value {
    json!({"type": name, "version": version, "payload": payload})
}
