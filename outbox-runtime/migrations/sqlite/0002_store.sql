-- The event store. Run this file in one transaction.
CREATE TABLE outbox_events (
    aggregatetype  TEXT    NOT NULL,
    aggregateid    TEXT    NOT NULL,
    stream_version INTEGER NOT NULL CHECK (stream_version >= 1),
    id             TEXT    NOT NULL,
    type           TEXT    NOT NULL,
    version        INTEGER NOT NULL,
    occurred_at    TEXT    NOT NULL,
    recorded_at    TEXT    NOT NULL,
    size           INTEGER NOT NULL,
    -- A hash of the stream, from 0 to 255.
    shard          INTEGER NOT NULL,
    headers        TEXT    NOT NULL,
    payload        TEXT    NOT NULL,
    -- There is one writer, so this is the commit order.
    position       INTEGER PRIMARY KEY AUTOINCREMENT,
    UNIQUE (aggregatetype, aggregateid, stream_version)
) STRICT;

CREATE TABLE outbox_snapshots (
    aggregatetype  TEXT    NOT NULL,
    aggregateid    TEXT    NOT NULL,
    stream_version INTEGER NOT NULL,
    -- The ids of the keys that the fold used, with commas between them. The state is encrypted under all of them.
    key_ids        TEXT    NOT NULL,
    -- Covers the state, its shape and the version of the fold.
    digest         TEXT    NOT NULL,
    state          TEXT    NOT NULL,
    PRIMARY KEY (aggregatetype, aggregateid)
) STRICT;

-- Worker 0 follows new events. While a projection is built, workers 1 to n take the history up to its position.
CREATE TABLE outbox_projections (
    name     TEXT    NOT NULL,
    version  INTEGER NOT NULL,
    worker   INTEGER NOT NULL,
    workers  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    error    TEXT,
    -- Worker 0 has once caught up.
    built    INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (name, version, worker)
) STRICT;

-- How far an inline projection has come in each stream.
CREATE TABLE outbox_applied (
    name           TEXT    NOT NULL,
    version        INTEGER NOT NULL,
    aggregatetype  TEXT    NOT NULL,
    aggregateid    TEXT    NOT NULL,
    stream_version INTEGER NOT NULL,
    PRIMARY KEY (name, version, aggregatetype, aggregateid)
) STRICT;

-- A shredded key keeps its row, with only its id. So a key that is missing is an error, and never reads as erased.
CREATE TABLE outbox_keys (
    id      TEXT    PRIMARY KEY,
    subject TEXT    UNIQUE,
    secret  TEXT
) STRICT;

CREATE VIEW outbox_projection_status AS
SELECT name, version, error, NOT built AS building,
       (SELECT coalesce(max(position), 0) FROM outbox_events) - p.position
           + (SELECT count(*) FROM outbox_events WHERE position IS NULL)
           + (SELECT CAST(coalesce(sum(p.position - b.position), 0) AS bigint) / p.workers FROM outbox_projections b
              WHERE b.name = p.name AND b.version = p.version AND b.worker > 0) AS lag
FROM outbox_projections p WHERE worker = 0;

INSERT INTO outbox_migrations (version) VALUES (2);
