-- The outbox, the relay's tables and the inbox. Run this file in one transaction.
CREATE TABLE outbox_migrations (
    version    INTEGER PRIMARY KEY,
    applied_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

CREATE TABLE outbox (
    id TEXT NOT NULL DEFAULT (lower(
        hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' ||
        substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6)))),
    aggregatetype TEXT    NOT NULL,
    aggregateid   TEXT    NOT NULL,
    type          TEXT    NOT NULL,
    version       INTEGER NOT NULL,
    payload       TEXT    NOT NULL,
    occurred_at   TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    headers       TEXT    NOT NULL DEFAULT '{}',
    enqueued_at   TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    -- There is one writer, so this is the commit order. Without AUTOINCREMENT, numbers are reused.
    seq           INTEGER PRIMARY KEY AUTOINCREMENT,
    CONSTRAINT outbox_id_is_a_uuid
        CHECK (id GLOB '????????-????-????-????-????????????' AND length(replace(id, '-', '')) = 32
               AND id NOT GLOB '*[^0-9a-fA-F-]*'),
    CONSTRAINT outbox_aggregatetype_is_a_topic_name
        CHECK (aggregatetype NOT GLOB '*[^A-Za-z0-9_.-]*' AND instr('.' || aggregatetype || '.', '..') = 0
               AND length(CAST(aggregatetype AS BLOB)) = length(aggregatetype) AND length(aggregatetype) <= 200),
    CONSTRAINT outbox_aggregateid_has_1_to_1024_bytes CHECK (length(CAST(aggregateid AS BLOB)) BETWEEN 1 AND 1024),
    CONSTRAINT outbox_type_has_1_to_200_bytes CHECK (length(CAST(type AS BLOB)) BETWEEN 1 AND 200),
    CONSTRAINT outbox_version_is_positive CHECK (version BETWEEN 1 AND 2147483647),
    CONSTRAINT outbox_payload_is_json CHECK (json_valid(payload)),
    CONSTRAINT outbox_occurred_at_is_a_time CHECK (occurred_at GLOB '[0-9][0-9][0-9][0-9]-*' AND julianday(occurred_at) IS NOT NULL),
    CONSTRAINT outbox_headers_is_an_object_of_strings CHECK (json_valid(headers) AND json_type(headers) = 'object')
) STRICT;

-- A CHECK cannot hold a subquery.
CREATE TRIGGER outbox_headers_is_an_object_of_strings BEFORE INSERT ON outbox
WHEN NEW.headers <> '{}' AND json_valid(NEW.headers)
     AND EXISTS (SELECT 1 FROM json_each(NEW.headers) WHERE type <> 'text')
BEGIN
    SELECT RAISE(ABORT, 'CHECK constraint failed: outbox_headers_is_an_object_of_strings');
END;

-- Events that the relay passes over: a rejected one has a reason, and one that waits behind it has none.
CREATE TABLE outbox_parked (
    seq           INTEGER PRIMARY KEY,
    position      INTEGER NOT NULL,
    aggregatetype TEXT    NOT NULL,
    aggregateid   TEXT    NOT NULL,
    blocks_key    INTEGER NOT NULL DEFAULT 0,
    reason        TEXT,
    parked_at     TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;
CREATE INDEX outbox_parked_blockers ON outbox_parked (aggregatetype, aggregateid, position) WHERE blocks_key;
CREATE INDEX outbox_parked_dead ON outbox_parked (position) WHERE reason IS NOT NULL;

-- One row. It rises when parked events are let go.
CREATE TABLE outbox_epoch (epoch INTEGER NOT NULL) STRICT;
INSERT INTO outbox_epoch (epoch) VALUES (0);

CREATE TABLE outbox_relays (
    id         TEXT    PRIMARY KEY,
    name       TEXT    NOT NULL,
    -- A bit for each partition that it holds. Every event is in partition 0.
    partitions INTEGER NOT NULL,
    lease_ms   INTEGER NOT NULL,
    standby    INTEGER NOT NULL,
    renewed_at TEXT    NOT NULL,
    trouble    TEXT
) STRICT;

CREATE TABLE outbox_discarded (
    id            TEXT    NOT NULL,
    aggregatetype TEXT    NOT NULL,
    aggregateid   TEXT    NOT NULL,
    type          TEXT    NOT NULL,
    version       INTEGER NOT NULL,
    payload       TEXT    NOT NULL,
    occurred_at   TEXT    NOT NULL,
    headers       TEXT    NOT NULL,
    error         TEXT    NOT NULL,
    reason        TEXT    NOT NULL,
    discarded_at  TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;

-- Copies of delivered events, from relays that are told to retain them.
CREATE TABLE outbox_retained (
    position      INTEGER PRIMARY KEY,
    id            TEXT    NOT NULL,
    aggregatetype TEXT    NOT NULL,
    aggregateid   TEXT    NOT NULL,
    type          TEXT    NOT NULL,
    version       INTEGER NOT NULL,
    payload       TEXT    NOT NULL,
    occurred_at   TEXT    NOT NULL,
    headers       TEXT    NOT NULL,
    expires_at    TEXT    NOT NULL
) STRICT;
CREATE INDEX outbox_retained_by_expiry ON outbox_retained (expires_at);

-- When each version was last delivered: a broker may hold it long after the outbox is empty.
CREATE TABLE outbox_published (
    type         TEXT    NOT NULL,
    version      INTEGER NOT NULL,
    published_at TEXT    NOT NULL,
    PRIMARY KEY (type, version)
) STRICT;

CREATE TABLE outbox_inbox (
    consumer   TEXT NOT NULL,
    event_id   TEXT NOT NULL,
    claimed_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    PRIMARY KEY (consumer, event_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX outbox_inbox_by_age ON outbox_inbox (consumer, claimed_at);

INSERT INTO outbox_migrations (version) VALUES (1);
