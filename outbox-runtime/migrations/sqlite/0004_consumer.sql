-- What a consumer has taken from its broker and not handled yet. Run this file in one transaction.
CREATE TABLE outbox_inbox_parked (
    seq           INTEGER PRIMARY KEY,
    consumer      TEXT    NOT NULL,
    event_id      TEXT    NOT NULL,
    -- Equal for the events of one aggregate and key. Only the first row of each is ever tried.
    key_hash      TEXT    NOT NULL,
    aggregatetype TEXT    NOT NULL,
    aggregateid   BLOB    NOT NULL,
    type          TEXT    NOT NULL,
    version       INTEGER NOT NULL,
    state         TEXT    NOT NULL CHECK (state IN ('waiting', 'retrying', 'parked', 'newer')),
    attempts      INTEGER NOT NULL,
    -- Raised before the handler runs and cleared after it, so that it counts the ends of the process.
    crashes       INTEGER NOT NULL,
    -- Null while it waits for an operator, or for a newer build.
    due_at        TEXT,
    parked_at     TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    error         BLOB    NOT NULL,
    -- A JSON array of names and values.
    headers       BLOB    NOT NULL,
    payload       BLOB    NOT NULL,
    UNIQUE (consumer, event_id)
) STRICT;
CREATE INDEX outbox_inbox_parked_by_key ON outbox_inbox_parked (consumer, key_hash, seq);

CREATE TABLE outbox_inbox_discarded (
    consumer      TEXT    NOT NULL,
    event_id      TEXT    NOT NULL,
    aggregatetype TEXT    NOT NULL,
    aggregateid   BLOB    NOT NULL,
    type          TEXT    NOT NULL,
    version       INTEGER NOT NULL,
    headers       BLOB    NOT NULL,
    payload       BLOB    NOT NULL,
    error         BLOB    NOT NULL,
    reason        TEXT    NOT NULL,
    discarded_at  TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;

-- The instance that reads, where a broker cannot share the keys out.
CREATE TABLE outbox_inbox_leases (
    consumer   TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    expires_at TEXT NOT NULL
) STRICT;

INSERT INTO outbox_additive_migrations (version) VALUES (4);
