-- The outcome of each command that was given an id. Run this file in one transaction.
CREATE TABLE outbox_commands (
    aggregatetype  TEXT    NOT NULL,
    aggregateid    TEXT    NOT NULL,
    id             TEXT    NOT NULL,
    -- The stream's version after it, and a JSON array of the ids of its events.
    stream_version INTEGER NOT NULL,
    event_ids      TEXT    NOT NULL,
    recorded_at    TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    PRIMARY KEY (aggregatetype, aggregateid, id)
) STRICT;

INSERT INTO outbox_additive_migrations (version) VALUES (6);
