//! An event's real serde impls and upcasters, running in its crate's test binary.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use outbox_contract::compatibility::Compatibility;
use outbox_contract::json;
use serde::Deserialize;
use serde_json::Value;

use super::event::EventStruct;
use super::key_order::KeyOrder;
use crate::error::{Error, Result};

const PROTOCOL: u64 = 1;

pub struct Code {
    event: String,
    version: u32,
    pub key_order: KeyOrder,
    child: Child,
    answers: BufReader<ChildStdout>,
}

#[derive(Deserialize)]
pub struct Description {
    pub name: String,
    pub version: u32,
    pub aggregate: String,
    line: usize,
    /// Each part's path, in names that serde may have changed.
    pub key: Vec<Vec<String>>,
    pub upcast_from: Option<u32>,
    pub decode_only: bool,
    pub unstable: bool,
    pub compatibility: Option<Compatibility>,
    pub writes: Value,
    /// Made a second time, to show which of the user's examples change from run to run.
    pub writes_again: Value,
    pub reads: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Read {
        /// The event serialized again, or `None` if that failed.
        #[serde(deserialize_with = "embedded")]
        written: Option<Value>,
        key: String,
        /// Why `enqueue` would refuse any event of this type.
        unfit: Option<String>,
        /// Why the event cannot be written, or its very bytes cannot be read.
        fault: Option<String>,
        /// Its `Debug` form, which is empty if it has none.
        shown: Option<String>,
    },
    Refused {
        path: String,
        reason: String,
        #[serde(default)]
        panicked: bool,
    },
}

impl Answer {
    pub fn written(self) -> Option<Value> {
        match self {
            Self::Read { written, .. } => written,
            Self::Refused { .. } => None,
        }
    }

    pub fn is_read(&self) -> bool {
        matches!(self, Self::Read { .. })
    }
}

impl Code {
    pub fn start(found: &EventStruct) -> Result<(Self, Description)> {
        let mut command = Command::new(&found.executable);
        command.args([
            "--ignored",
            "--nocapture",
            "--exact",
            &found.test,
            &found.test.replace("r#", ""),
        ]);
        command
            .current_dir(&found.folder)
            .env("OUTBOX_SERVE", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command
            .spawn()
            .map_err(Error::io("run", &found.executable))?;
        let unreachable = |cause| Error::Unreachable {
            event: found.to_string(),
            cause,
        };
        let answers = BufReader::new(
            child
                .stdout
                .take()
                .ok_or_else(|| unreachable("its test binary has no output"))?,
        );
        let mut code = Self {
            event: found.to_string(),
            version: 0,
            key_order: KeyOrder::default(),
            child,
            answers,
        };

        let inside_function = "it is defined inside a function; move it to the level of a module";
        let Some(description) = code.next_answer() else {
            let ran_nothing = code.child.wait().is_ok_and(|status| status.success());
            return Err(unreachable(if ran_nothing {
                inside_function
            } else {
                "making its schema failed; correct the panic above"
            }));
        };
        let description: Value = code.parse(&description)?;
        if description["protocol"] != PROTOCOL {
            return Err(unreachable(
                "its outbox-runtime is of another release; install the cargo-outbox of that release",
            ));
        }
        let description: Description = code.parse(&description.to_string())?;
        if description.line != found.location.line {
            return Err(unreachable(inside_function));
        }
        code.version = description.version;
        code.key_order = KeyOrder::tags_first(&description.writes);
        Ok((code, description))
    }

    /// Decodes a payload of the event's own version.
    pub fn read(&mut self, payload: &Value) -> Result<Answer> {
        self.read_version(self.version, payload)
    }

    pub fn read_version(&mut self, version: u32, payload: &Value) -> Result<Answer> {
        let request = format!("{version} {}\n", self.key_order.write(payload));
        let sent = self
            .child
            .stdin
            .as_mut()
            .and_then(|stdin| stdin.write_all(request.as_bytes()).ok());
        let answer = sent
            .and_then(|()| self.next_answer())
            .ok_or_else(|| Error::Unfit {
                event: self.event.clone(),
                cause: format!(
                    "its code ended the process on `{}`; make it return an error",
                    request.trim_end()
                ),
            })?;
        self.parse(&answer)
    }

    fn next_answer(&mut self) -> Option<String> {
        let mut lines = (&mut self.answers)
            .split(b'\n')
            .map_while(std::io::Result::ok);
        lines.find_map(|line| String::from_utf8(line.strip_prefix(b"@outbox ")?.to_vec()).ok())
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, answer: &str) -> Result<T> {
        serde_json::from_str(answer).map_err(|error| Error::Unexpected {
            what: format!("the export of {}", self.event),
            cause: error.to_string(),
        })
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn embedded<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    let mut value = Option::<String>::deserialize(deserializer)?
        .and_then(|text| serde_json::from_str(&text).ok());
    value.iter_mut().for_each(json::normalize);
    Ok(value)
}
