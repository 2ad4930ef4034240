//! Who must be able to read whose payloads.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Compatibility {
    /// Each side reads what the other writes.
    Full,
    /// New code reads what old code wrote.
    Backward,
    /// Old code reads what new code writes.
    Forward,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// New code reads an old payload.
    Backward,
    /// Old code reads a new payload.
    Forward,
}

impl Compatibility {
    pub fn covers(self, direction: Direction) -> bool {
        !matches!(
            (self, direction),
            (Self::Backward, Direction::Forward) | (Self::Forward, Direction::Backward)
        )
    }
}
