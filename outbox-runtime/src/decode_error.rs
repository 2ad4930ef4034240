//! Why a stored event could not be read.

use std::fmt::{self, Write};

use serde_path_to_error::{Path, Segment};

/// Why [`decode`](crate::Decode::decode) failed. Its [`kind`](Self::kind) says what to do.
///
/// `Display` and `Debug` quote no value from the payload, so they are fit for logs. They do show the
/// path, and the message of your own `TryFrom`.
#[derive(Clone)]
pub struct DecodeError(Box<Inner>);

/// The five ways in which decoding fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DecodeErrorKind {
    /// The type is outside the set. Skip the event.
    UnknownType,
    /// The version is newer than this build. Hold the event, and retry after the upgrade.
    NewerVersion,
    /// This build no longer reads the version.
    RetiredVersion,
    /// The payload is not what the version's struct reads. See [`DecodeError::path`].
    Malformed,
    /// An upcaster refused the event. See [`DecodeError::step`].
    UpcastFailed,
}

#[derive(Clone)]
struct Inner {
    event_type: String,
    version: u32,
    cause: Cause,
}

#[derive(Clone)]
enum Cause {
    UnknownType,
    Newer {
        newest: u32,
    },
    Retired,
    Malformed {
        path: String,
        summary: String,
        detail: String,
    },
    Upcast {
        step: (u32, u32),
        detail: String,
    },
}

impl DecodeError {
    /// Which of the five failures this is.
    pub fn kind(&self) -> DecodeErrorKind {
        match self.0.cause {
            Cause::UnknownType => DecodeErrorKind::UnknownType,
            Cause::Newer { .. } => DecodeErrorKind::NewerVersion,
            Cause::Retired => DecodeErrorKind::RetiredVersion,
            Cause::Malformed { .. } => DecodeErrorKind::Malformed,
            Cause::Upcast { .. } => DecodeErrorKind::UpcastFailed,
        }
    }

    /// The stored event's type.
    pub fn event_type(&self) -> &str {
        &self.0.event_type
    }

    /// The stored event's version.
    pub fn version(&self) -> u32 {
        self.0.version
    }

    /// Where a malformed payload went wrong, as a JSON Pointer such as `/lines/0/quantity`.
    pub fn path(&self) -> Option<&str> {
        match &self.0.cause {
            Cause::Malformed { path, .. } => Some(path),
            _ => None,
        }
    }

    /// The versions from and to which the failed upcaster converts.
    pub fn step(&self) -> Option<(u32, u32)> {
        match self.0.cause {
            Cause::Upcast { step, .. } => Some(step),
            _ => None,
        }
    }

    /// The whole message of serde or of the upcaster. It may quote the payload.
    pub fn detail(&self) -> Option<&str> {
        match &self.0.cause {
            Cause::Malformed { detail, .. } | Cause::Upcast { detail, .. } => Some(detail),
            _ => None,
        }
    }

    pub(crate) fn unknown_type(event_type: &str, version: u32) -> Self {
        Self::new(event_type, version, Cause::UnknownType)
    }

    pub(crate) fn newer(event_type: &str, version: u32, newest: u32) -> Self {
        Self::new(event_type, version, Cause::Newer { newest })
    }

    pub(crate) fn retired(event_type: &str, version: u32) -> Self {
        Self::new(event_type, version, Cause::Retired)
    }

    pub(crate) fn upcast(event_type: &str, version: u32, step: (u32, u32), detail: String) -> Self {
        Self::new(event_type, version, Cause::Upcast { step, detail })
    }

    pub(crate) fn malformed(
        event_type: &str,
        version: u32,
        at: Option<&Path>,
        error: &serde_json::Error,
    ) -> Self {
        let mut path = String::new();
        for segment in at.into_iter().flatten() {
            let _ = match segment {
                Segment::Seq { index } => write!(path, "/{index}"),
                Segment::Map { key: name } | Segment::Enum { variant: name } => {
                    write!(path, "/{}", name.replace('~', "~0").replace('/', "~1"))
                }
                Segment::Unknown => break,
            };
        }
        let detail = error.to_string();
        let summary = if error.is_data() {
            without_values(&detail)
        } else {
            detail.clone()
        };
        Self::new(
            event_type,
            version,
            Cause::Malformed {
                path,
                summary,
                detail,
            },
        )
    }

    fn new(event_type: &str, version: u32, cause: Cause) -> Self {
        Self(Box::new(Inner {
            event_type: event_type.to_owned(),
            version,
            cause,
        }))
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} v{} ",
            self.0.event_type.escape_debug(),
            self.0.version
        )?;
        match &self.0.cause {
            Cause::UnknownType => {
                f.write_str("is not in this set of events: skip it, or add it to the set")
            }
            Cause::Newer { newest } => {
                write!(
                    f,
                    "is newer than this build, which reads up to v{newest}: hold it, and retry after the upgrade"
                )
            }
            Cause::Retired => f.write_str(
                "is retired in this build: to read it, restore its struct and `upcast_from`",
            ),
            Cause::Malformed { path, summary, .. } => {
                let place = if path.is_empty() {
                    "the top level"
                } else {
                    path
                };
                write!(
                    f,
                    "has a malformed payload at {}: {summary}; compare it with the schema",
                    place.escape_debug()
                )
            }
            Cause::Upcast {
                step: (from, to),
                detail,
            } => {
                write!(
                    f,
                    "failed in the upcast from v{from} to v{to}: {detail}; make that `TryFrom` handle it"
                )
            }
        }
    }
}

impl fmt::Debug for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for DecodeError {}

/// Keeps the parts of a serde message that come from the type, and drops those from the payload.
fn without_values(message: &str) -> String {
    const FROM_THE_TYPE: [&str; 4] = [
        "missing field",
        "duplicate field",
        "invalid length",
        "data did not match",
    ];
    const QUOTING: [&str; 4] = [
        "invalid type",
        "invalid value",
        "unknown variant",
        "unknown field",
    ];
    if FROM_THE_TYPE.iter().any(|start| message.starts_with(start)) {
        return message.to_owned();
    }
    let Some(start) = QUOTING.iter().find(|start| message.starts_with(**start)) else {
        return "its type refused the value (`DecodeError::detail` has the reason)".to_owned();
    };
    match message.rsplit_once(", expected ") {
        Some((_, expected)) if !message.contains(", there are no ") => {
            format!("{start}, expected {expected}")
        }
        _ => (*start).to_owned(),
    }
}
