-- Each migration is known by a table that it makes. The statement for the third stands here too.
INSERT INTO outbox_epoch (epoch) SELECT (random() & 1073741823) << 32 WHERE NOT EXISTS (SELECT 1 FROM outbox_epoch);
INSERT INTO outbox_migrations (version)
SELECT column1 FROM (VALUES (0, 'outbox_main'), (1, 'outbox_epoch'), (2, 'outbox_projections'))
WHERE column2 IN (SELECT name FROM sqlite_master);

CREATE TABLE IF NOT EXISTS outbox_additive_migrations (
    version    INTEGER PRIMARY KEY,
    applied_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;
INSERT OR IGNORE INTO outbox_additive_migrations (version)
SELECT column1 FROM (VALUES (3, 'outbox_additive_migrations'), (4, 'outbox_inbox_parked'), (5, 'outbox_scheduled'),
                            (6, 'outbox_commands'), (7, 'outbox_topics'))
WHERE column2 IN (SELECT name FROM sqlite_master)
