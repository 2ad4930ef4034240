-- The history of the migrations that older code survives. Run this file in one transaction.
CREATE TABLE outbox_additive_migrations (
    version    INTEGER PRIMARY KEY,
    applied_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;

INSERT INTO outbox_additive_migrations (version) VALUES (3);
