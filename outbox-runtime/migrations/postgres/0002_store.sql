-- The event store. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

CREATE TABLE outbox_events (
    aggregatetype  text        NOT NULL,
    aggregateid    text        NOT NULL,
    stream_version bigint      NOT NULL CHECK (stream_version >= 1),
    id             uuid        NOT NULL,
    type           text        NOT NULL,
    version        integer     NOT NULL,
    payload        json        NOT NULL,
    occurred_at    timestamptz NOT NULL,
    headers        jsonb       NOT NULL,
    -- It never falls within a stream.
    recorded_at    timestamptz NOT NULL,
    size           integer     NOT NULL,
    -- A hash of the stream, from 0 to 255.
    shard          smallint    NOT NULL,
    -- Given after the commit, by one projector at a time. So it has no gaps, and none appears below a visible one.
    position       bigint,
    PRIMARY KEY (aggregatetype, aggregateid, stream_version)
);
CREATE UNIQUE INDEX outbox_events_by_position ON outbox_events (position) WHERE position IS NOT NULL;
CREATE INDEX outbox_events_unplaced ON outbox_events (recorded_at, stream_version) WHERE position IS NULL;

CREATE TABLE outbox_snapshots (
    aggregatetype  text   NOT NULL,
    aggregateid    text   NOT NULL,
    stream_version bigint NOT NULL,
    -- The ids of the keys that the fold used, with commas between them. The state is encrypted under all of them.
    key_ids        text   NOT NULL,
    -- Covers the state, its shape and the version of the fold.
    digest         text   NOT NULL,
    state          text   NOT NULL,
    PRIMARY KEY (aggregatetype, aggregateid)
);

-- Worker 0 follows new events. While a projection is built, workers 1 to n take the history up to its position.
CREATE TABLE outbox_projections (
    name     text    NOT NULL,
    version  bigint  NOT NULL,
    worker   integer NOT NULL,
    workers  integer NOT NULL,
    position bigint  NOT NULL,
    error    text,
    -- Worker 0 has once caught up.
    built    boolean NOT NULL DEFAULT false,
    PRIMARY KEY (name, version, worker)
);

-- How far an inline projection has come in each stream.
CREATE TABLE outbox_applied (
    name           text   NOT NULL,
    version        bigint NOT NULL,
    aggregatetype  text   NOT NULL,
    aggregateid    text   NOT NULL,
    stream_version bigint NOT NULL,
    PRIMARY KEY (name, version, aggregatetype, aggregateid)
);

-- A shredded key keeps its row, with only its id. So a key that is missing is an error, and never reads as erased.
CREATE TABLE outbox_keys (
    id      text PRIMARY KEY,
    subject text UNIQUE,
    secret  text
);

CREATE VIEW outbox_projection_status AS
SELECT name, version, error, NOT built AS building,
       (SELECT coalesce(max(position), 0) FROM outbox_events) - p.position
           + (SELECT count(*) FROM outbox_events WHERE position IS NULL)
           + (SELECT CAST(coalesce(sum(p.position - b.position), 0) AS bigint) / p.workers FROM outbox_projections b
              WHERE b.name = p.name AND b.version = p.version AND b.worker > 0) AS lag
FROM outbox_projections p WHERE worker = 0;

INSERT INTO outbox_migrations (version) VALUES (2);
