-- What relays and consumers must remember to be right by default. Run this file in one transaction.

-- Where the relay delivers, as JSON. It is null for a relay from before this migration.
ALTER TABLE outbox_relays ADD COLUMN destination TEXT;

-- Keys are hashed over a Kafka topic's first `used` partitions, so they stay in place when the topic grows.
CREATE TABLE outbox_topics (
    topic     TEXT    NOT NULL,
    cluster   TEXT    NOT NULL,
    used      INTEGER NOT NULL,
    available INTEGER NOT NULL,
    PRIMARY KEY (topic, cluster)
) STRICT;

-- The destinations that have an event which another has rejected, so that a retry leaves them out.
CREATE TABLE outbox_confirmed (
    seq         INTEGER NOT NULL,
    id          TEXT    NOT NULL,
    destination TEXT    NOT NULL,
    name        TEXT    NOT NULL,
    PRIMARY KEY (seq, id, destination)
) STRICT;

-- The types of event that a consumer's name has read, has given up, or has met and skipped.
CREATE TABLE outbox_inbox_types (
    consumer      TEXT NOT NULL,
    aggregatetype TEXT NOT NULL,
    type          TEXT NOT NULL,
    state         TEXT NOT NULL CHECK (state IN ('read', 'ignored', 'skipped')),
    skipped       INTEGER NOT NULL DEFAULT 0,
    -- For how many seconds the claims of a type that is read are kept.
    kept_for      INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (consumer, aggregatetype, type)
) STRICT;

-- How far a consumer has come in a Kafka partition or a NATS stream.
CREATE TABLE outbox_inbox_positions (
    consumer TEXT NOT NULL,
    source   TEXT NOT NULL,
    -- Every earlier message is claimed or skipped. It is -1 once an operator has accepted a gap.
    position INTEGER NOT NULL,
    -- Tells this source from one that was made anew under its name.
    identity TEXT NOT NULL,
    -- Why the consumer has stopped here, if it has.
    gap      TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (consumer, source)
) STRICT;

-- Tells a duplicate from another event with the same id. A claim without one matches any event.
ALTER TABLE outbox_inbox ADD COLUMN digest INTEGER;

-- A key that this database's key store holds, and that no other does.
CREATE TABLE outbox_key_store (key_id TEXT PRIMARY KEY) STRICT;

-- These keys count as destroyed, whatever a key store says after a restore.
CREATE TABLE outbox_shredded (key_id TEXT PRIMARY KEY, subject TEXT NOT NULL) STRICT;
CREATE INDEX outbox_shredded_by_subject ON outbox_shredded (subject);

-- Three tables get a primary key, which takes making them again. The copies are not renamed into place, since a view
-- on the old table would make that fail.
CREATE TABLE outbox_copy AS SELECT epoch FROM outbox_epoch;
DROP TABLE outbox_epoch;
CREATE TABLE outbox_epoch (
    single INTEGER PRIMARY KEY CHECK (single = 1),
    epoch  INTEGER NOT NULL
) STRICT;
-- The upper half of the epoch tells a relay whether these are still the tables that it has read.
INSERT INTO outbox_epoch (epoch) SELECT epoch + ((random() & 1073741823) << 32) FROM outbox_copy;
DROP TABLE outbox_copy;

CREATE TABLE outbox_copy AS SELECT * FROM outbox_discarded ORDER BY rowid;
DROP TABLE outbox_discarded;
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
    discarded_at  TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    copy_id       INTEGER PRIMARY KEY
) STRICT;
INSERT INTO outbox_discarded SELECT *, rowid FROM outbox_copy;
DROP TABLE outbox_copy;

CREATE TABLE outbox_copy AS SELECT * FROM outbox_inbox_discarded ORDER BY rowid;
DROP TABLE outbox_inbox_discarded;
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
    discarded_at  TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    copy_id       INTEGER PRIMARY KEY
) STRICT;
INSERT INTO outbox_inbox_discarded SELECT *, rowid FROM outbox_copy;
DROP TABLE outbox_copy;

INSERT INTO outbox_additive_migrations (version) VALUES (7);
