//! The statuses of the store's projections.

pub(crate) trait Projections {
    /// Gives each projection's name, version, `1` if it is building, lag and error, as text that is never null. It is a
    /// statement because the relay runs it on connections of its own.
    fn projection_statuses(&self) -> &'static str;
}
