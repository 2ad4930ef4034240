//! How projections' statuses are stored, which both the store and the relay read.

use crate::database;
use crate::dialect::Dialect;

/// A stored format. A failed `set_up` is a row of `outbox_projections` whose name ends in this: one under the
/// projection's own name would tell every projector that it has been set up.
pub const NOT_SET_UP: &str = " (not set up)";

/// One version of a projection of the event store.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct ProjectionStatus {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: u32,
    /// Whether it has yet to take in the history from before it was set up.
    pub building: bool,
    /// About how many events it has yet to look at.
    pub lag: u64,
    /// Why it is stuck, if it is.
    pub error: Option<String>,
}

impl ProjectionStatus {
    /// Gives a row for each, by name and version.
    #[doc(hidden)]
    pub fn __query(dialect: Dialect) -> &'static str {
        database::sql::PROJECTION_STATUSES.choose(dialect)
    }

    #[doc(hidden)]
    pub fn __from_row([name, version, building, lag, error]: [String; 5]) -> Option<Self> {
        let (building, error) = (
            !building.is_empty(),
            Some(error).filter(|error| !error.is_empty()),
        );
        Some(Self {
            name,
            version: version.parse().ok()?,
            building,
            lag: lag.parse().ok()?,
            error,
        })
    }
}
