//! An event's real serde impls and upcasters, running in its crate's test binary.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use outbox_contract::compatibility::Compatibility;
use outbox_contract::json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::event::EventStruct;
use super::key_order::KeyOrder;
use crate::error::{Error, Result};

const PROTOCOL: u64 = 1;

/// The seconds that one payload may take, and the variable that changes them.
const TIMEOUT: u64 = 10;
const TIMEOUT_VARIABLE: &str = "CARGO_OUTBOX_TIMEOUT";
/// The least time for a start, since a new binary may first be scanned for viruses.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Code that prints without end must not fill the memory.
const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Code {
    event: String,
    version: u32,
    key_order: KeyOrder,
    child: Child,
    answers: Receiver<String>,
    timeout: Duration,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Description {
    pub name: String,
    pub version: u32,
    pub aggregate: String,
    line: usize,
    /// Each part's path, in names that serde may have changed.
    pub key: Vec<Vec<String>>,
    pub upcast_from: Option<u32>,
    pub downcast_to: Option<u32>,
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
        /// What its downcast gives, if it has one that takes it.
        older: Option<Older>,
    },
    Refused {
        path: String,
        reason: String,
        #[serde(default)]
        panicked: bool,
    },
}

#[derive(Deserialize)]
pub struct Older {
    #[serde(deserialize_with = "embedded")]
    pub payload: Option<Value>,
    pub key: String,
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
        let timeout = timeout()?;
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
            .envs(found.environment.iter().cloned())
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
        let output = child.stdout.take();
        let (sender, answers) = mpsc::channel();
        let mut code = Self {
            event: found.to_string(),
            version: 0,
            key_order: KeyOrder::default(),
            child,
            answers,
            timeout,
        };
        let output = output.ok_or_else(|| unreachable("its test binary has no output"))?;
        std::thread::Builder::new()
            .spawn(move || answers_in(output).try_for_each(|answer| sender.send(answer)))
            .map_err(Error::io("listen to", &found.executable))?;

        let inside_function = "it is defined inside a function; move it to the level of a module";
        let description = match code.answers.recv_timeout(timeout.max(START_TIMEOUT)) {
            Ok(description) => description,
            Err(RecvTimeoutError::Timeout) => {
                return Err(unreachable(
                    "making its schema did not end; look for a loop in its examples, defaults and `JsonSchema` impls",
                ));
            }
            Err(RecvTimeoutError::Disconnected) => {
                let ran_nothing = code.child.wait().is_ok_and(|status| status.success());
                return Err(unreachable(if ran_nothing {
                    inside_function
                } else {
                    "making its schema failed; correct the panic above"
                }));
            }
        };
        let description: Value = code.parse(&description)?;
        if description["protocol"] != PROTOCOL {
            return Err(unreachable(
                "its outbox-runtime is of another release; install the cargo-outbox of that release",
            ));
        }
        let description: Description =
            serde_json::from_value(description).map_err(|error| code.unexpected(&error))?;
        if description.line != found.location.line {
            return Err(unreachable(inside_function));
        }
        code.version = description.version;
        code.event = format!("{} v{} ({found})", description.name, description.version);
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
            .ok_or(RecvTimeoutError::Disconnected)
            .and_then(|()| self.answers.recv_timeout(self.timeout))
            .map_err(|silence| self.failure(silence, version, payload))?;
        self.parse(&answer)
    }

    fn failure(&mut self, silence: RecvTimeoutError, version: u32, payload: &Value) -> Error {
        // A late answer must not be taken for that of the next payload.
        self.child.stdin = None;
        let _ = self.child.kill();
        let status = self.child.wait().map(|status| format!(" ({status})"));
        let culprit = if version == self.version {
            "its `Deserialize` or `Serialize`".to_owned()
        } else {
            format!("its upcast from v{version}")
        };
        let payload = json::compact(payload);
        let cause = match silence {
            RecvTimeoutError::Timeout => format!(
                "{culprit} did not return within {} s on `{payload}`; make it return an error, or allow more seconds with {TIMEOUT_VARIABLE}",
                self.timeout.as_secs()
            ),
            RecvTimeoutError::Disconnected => format!(
                "{culprit} ended the process{} on `{payload}`; make it return an error",
                status.unwrap_or_default()
            ),
        };
        Error::Unfit {
            event: self.event.clone(),
            cause,
        }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, answer: &str) -> Result<T> {
        serde_json::from_str(answer).map_err(|error| self.unexpected(&error))
    }

    fn unexpected(&self, error: &serde_json::Error) -> Error {
        Error::Unexpected {
            what: format!("the export of {}", self.event),
            cause: error.to_string(),
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn timeout() -> Result<Duration> {
    let Some(text) = std::env::var_os(TIMEOUT_VARIABLE).filter(|text| !text.is_empty()) else {
        return Ok(Duration::from_secs(TIMEOUT));
    };
    let seconds = text.to_str().and_then(|text| text.parse().ok());
    seconds
        .filter(|seconds| *seconds > 0)
        .map(Duration::from_secs)
        .ok_or_else(|| Error::Unexpected {
            what: TIMEOUT_VARIABLE.to_owned(),
            cause: "give a whole number of seconds, from 1".to_owned(),
        })
}

/// The answers, among whatever else the test binary prints.
fn answers_in(output: ChildStdout) -> impl Iterator<Item = String> {
    let mut output = BufReader::new(output);
    let lines = std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = (&mut output)
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line);
        read.is_ok_and(|count| count > 0).then_some(line)
    });
    lines.filter_map(|line| String::from_utf8(line.strip_prefix(b"@outbox ")?.to_vec()).ok())
}

fn embedded<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    let mut value = Option::<String>::deserialize(deserializer)?
        .and_then(|text| serde_json::from_str(&text).ok());
    value.iter_mut().for_each(json::normalize);
    Ok(value)
}
