-- Events that wait for their time, and when a retained event was delivered. Run this file in one transaction.
-- The table has every check of the one that its rows go to, so none can hold up the others when it is due.
CREATE TABLE outbox_scheduled (
    id TEXT NOT NULL COLLATE NOCASE UNIQUE DEFAULT (lower(
        hex(randomblob(4)) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' ||
        substr('89ab', 1 + (random() & 3), 1) || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(6)))),
    aggregatetype TEXT    NOT NULL,
    aggregateid   TEXT    NOT NULL,
    type          TEXT    NOT NULL,
    version       INTEGER NOT NULL,
    payload       TEXT    NOT NULL,
    occurred_at   TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    headers       TEXT    NOT NULL DEFAULT '{}',
    due_at        TEXT    NOT NULL,
    scheduled_at  TEXT    NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    seq           INTEGER PRIMARY KEY,
    CONSTRAINT outbox_scheduled_id_is_a_uuid
        CHECK (id GLOB '????????-????-????-????-????????????' AND length(replace(id, '-', '')) = 32
               AND id NOT GLOB '*[^0-9a-fA-F-]*'),
    CONSTRAINT outbox_scheduled_aggregatetype_is_a_topic_name
        CHECK (aggregatetype NOT GLOB '*[^A-Za-z0-9_.-]*' AND instr('.' || aggregatetype || '.', '..') = 0
               AND length(CAST(aggregatetype AS BLOB)) = length(aggregatetype) AND length(aggregatetype) <= 200),
    CONSTRAINT outbox_scheduled_aggregateid_has_1_to_1024_bytes CHECK (length(CAST(aggregateid AS BLOB)) BETWEEN 1 AND 1024),
    CONSTRAINT outbox_scheduled_type_has_1_to_200_bytes CHECK (length(CAST(type AS BLOB)) BETWEEN 1 AND 200),
    CONSTRAINT outbox_scheduled_version_is_positive CHECK (version BETWEEN 1 AND 2147483647),
    CONSTRAINT outbox_scheduled_payload_is_json CHECK (json_valid(payload)),
    CONSTRAINT outbox_scheduled_occurred_at_is_a_time CHECK (occurred_at GLOB '[0-9][0-9][0-9][0-9]-*' AND julianday(occurred_at) IS NOT NULL),
    CONSTRAINT outbox_scheduled_due_at_is_a_time_before_the_year_10000
        CHECK (due_at GLOB '[0-9][0-9][0-9][0-9]-*' AND julianday(due_at) IS NOT NULL),
    CONSTRAINT outbox_scheduled_headers_is_an_object_of_strings CHECK (json_valid(headers) AND json_type(headers) = 'object')
) STRICT;
CREATE INDEX outbox_scheduled_by_due_at ON outbox_scheduled (julianday(due_at));

-- A CHECK cannot hold a subquery.
CREATE TRIGGER outbox_scheduled_headers_is_an_object_of_strings BEFORE INSERT ON outbox_scheduled
WHEN NEW.headers <> '{}' AND json_valid(NEW.headers)
     AND EXISTS (SELECT 1 FROM json_each(NEW.headers) WHERE type <> 'text')
BEGIN
    SELECT RAISE(ABORT, 'CHECK constraint failed: outbox_scheduled_headers_is_an_object_of_strings');
END;

-- A column that is added cannot have the time as its default.
ALTER TABLE outbox_retained ADD COLUMN delivered_at TEXT;
CREATE TRIGGER outbox_retained_delivered_at AFTER INSERT ON outbox_retained
BEGIN
    UPDATE outbox_retained SET delivered_at = strftime('%Y-%m-%dT%H:%M:%fZ') WHERE position = NEW.position;
END;

INSERT INTO outbox_additive_migrations (version) VALUES (5);
