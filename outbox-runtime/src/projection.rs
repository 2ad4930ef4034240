//! How projections' statuses are stored, which both the store and the relay read.

/// A stored format. A failed `set_up` is a row of `outbox_projections` whose name ends in this: one under the
/// projection's own name would tell every projector that it has been set up.
pub const NOT_SET_UP: &str = " (not set up)";

/// Gives each projection's name, version, `1` if it is building, lag and error, as text that is never null.
pub const PROJECTION_STATUSES: &str = "\
    SELECT replace(name, ' (not set up)', ''), CAST(version AS text), CASE WHEN building THEN '1' ELSE '' END, \
    CAST(lag AS text), coalesce(error, '') FROM outbox_projection_status s WHERE NOT EXISTS \
    (SELECT 1 FROM outbox_projection_status r WHERE r.name || ' (not set up)' = s.name AND r.version = s.version) \
    ORDER BY 1, s.version";
