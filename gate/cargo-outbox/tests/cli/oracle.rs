//! Many edits in one project, and serde itself as the judge of each.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::Value;

use crate::project::{DATA, EVENT, PRELUDE, Project, in_project};

pub struct Edit {
    pub name: String,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Old,
    New,
}

/// Releases the old sides and generates the new ones.
pub fn edited_project(name: &str, edits: &[Edit]) -> Project {
    let project = Project::new(name);
    let source = |side| {
        edits
            .iter()
            .map(|edit| edit.module(side, EVENT, &edit.name))
            .collect::<String>()
    };
    project
        .release(&source(Side::Old))
        .source(&source(Side::New))
        .generate();
    project
}

impl Edit {
    fn module(&self, side: Side, derive: &str, module: &str) -> String {
        let source = if let Side::Old = side {
            &self.old
        } else {
            &self.new
        };
        self::module(&self.name, source, derive, module)
    }
}

/// Expands the notation of `edits.txt`.
pub fn module(name: &str, source: &str, derive: &str, module: &str) -> String {
    let (attributes, rest) = source.split_once("event {").unwrap();
    let (name, key) = if derive == EVENT {
        (format!("#[outbox(name = {name:?})]"), "#[outbox(key)]")
    } else {
        (String::new(), "")
    };
    let rest = rest.replace("@ ", &format!("{DATA} "));
    format!(
        "#[allow(non_snake_case, private_interfaces)] mod {module} {{ use super::*;\n{derive} {name} {attributes} pub struct Event {{ {key} id: String, {rest} }}\n"
    )
}

/// Both sides of every edit, compiled with plain serde.
pub struct Oracle {
    child: Child,
    answers: BufReader<ChildStdout>,
    _project: Project,
}

impl Oracle {
    pub fn new(name: &str, edits: &[Edit]) -> Self {
        let (mut modules, mut arms) = (String::new(), String::new());
        for (edit, side) in edits
            .iter()
            .flat_map(|edit| [(edit, Side::Old), (edit, Side::New)])
        {
            let module = format!("{}{side:?}", edit.name);
            modules += &edit.module(side, DATA, &module);
            writeln!(arms, "{module:?} => again::<{module}::Event>(payload),").unwrap();
        }
        let main = r#"
            fn again<T: Serialize + serde::de::DeserializeOwned>(payload: &str) -> Option<String> {
                match serde_json::to_string(&serde_json::from_str::<T>(payload).ok()?) {
                    // Only a store writes personal data, so that it was read is all that serde can say.
                    Err(error) if error.to_string().contains("holds personal data") => Some(payload.to_owned()),
                    written => written.ok(),
                }
            }
            fn main() {
                for line in std::io::stdin().lines().map(Result::unwrap) {
                    let (module, payload) = line.split_once(' ').unwrap();
                    println!("{}", match module { ARMS _ => unreachable!() }.unwrap_or_default());
                }
            }"#;
        let project = Project::new(name);
        project.write(
            "src/main.rs",
            &format!("{PRELUDE}{modules}{}", main.replace("ARMS", &arms)),
        );
        let mut cargo = in_project(env!("CARGO"), &project.root);
        let mut child = cargo
            .args(["run", "--quiet"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            answers: BufReader::new(child.stdout.take().unwrap()),
            child,
            _project: project,
        }
    }

    /// The payload read and written again, or `None` if it is refused.
    pub fn pass(&mut self, edit: &str, side: Side, payload: &Value) -> Option<Value> {
        // An integer past u64 has become a float on its way here.
        let payload = payload
            .to_string()
            .replace("1.8446744073709552e+19", "18446744073709551616");
        writeln!(
            self.child.stdin.as_mut().unwrap(),
            "{edit}{side:?} {payload}"
        )
        .unwrap();
        let mut answer = String::new();
        assert_ne!(
            self.answers.read_line(&mut answer).unwrap(),
            0,
            "the oracle did not run"
        );
        serde_json::from_str(&answer).ok()
    }

    /// Whether the writer really writes the finding's example, and the reader refuses it or loses from it.
    pub fn confirms(&mut self, finding: &Value) -> bool {
        let (edit, example) = (finding["event"].as_str().unwrap(), &finding["example"]);
        let (writer, reader) = if finding["direction"] == "backward" {
            (Side::Old, Side::New)
        } else {
            (Side::New, Side::Old)
        };
        let written = self
            .pass(edit, writer, example)
            .is_some_and(|written| keeps(example, &written));
        let defaulted = finding["direction"] == "forward"
            && ["field-removed", "field-renamed"]
                .iter()
                .any(|rule| finding["rule"] == *rule);
        written
            && self
                .pass(edit, reader, example)
                .is_none_or(|read| defaulted || !keeps(example, &read))
    }
}

impl Drop for Oracle {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

/// Whether every value of `sent` is still in `got`. Null and an empty list may be left out.
pub fn keeps(sent: &Value, got: &Value) -> bool {
    match (sent, got) {
        (Value::Null, _) => true,
        (Value::Array(sent), Value::Null) => sent.is_empty(),
        (Value::Array(sent), Value::Array(got)) => {
            sent.len() == got.len() && sent.iter().zip(got).all(|(sent, got)| keeps(sent, got))
        }
        (Value::Object(sent), Value::Object(_)) => {
            sent.iter().all(|(name, sent)| keeps(sent, &got[name]))
        }
        (Value::Number(_), Value::Number(_)) => {
            sent.to_string().trim_end_matches(".0") == got.to_string().trim_end_matches(".0")
        }
        _ => sent == got,
    }
}
