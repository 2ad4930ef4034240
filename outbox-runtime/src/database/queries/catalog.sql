-- name: enter_schema (postgres)
-- New tables belong beside the history, which need not be in the first schema.
SELECT set_config('outbox.search_path', current_setting('search_path'), true);
SELECT set_config('search_path', quote_ident(
    (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass('outbox_migrations'))), true)

-- name: has_key_locks (mysql)
-- The catalogue hides the table of locks from a user without privileges on it, so migration 7 leaves this comment.
SELECT '' FROM information_schema.tables
WHERE table_schema = database() AND table_name = 'outbox' AND instr(table_comment, 'outbox_key_locks')

-- name: is_in_later_schema (postgres)
SELECT '' WHERE current_schema() <>
    (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass('outbox_migrations'))

-- name: is_owner (postgres)
SELECT '' FROM pg_class WHERE oid = to_regclass('outbox_migrations') AND pg_has_role(relowner, 'USAGE')

-- name: names (postgres)
-- Of the first schema on the search path that has a history, or else of the first. Not `to_regclass`, whose cache may
-- predate the wait for another process's migration.
SELECT relname::text FROM pg_class
WHERE relname LIKE 'outbox%' AND relnamespace = (
    SELECT oid FROM pg_namespace n WHERE nspname = ANY (current_schemas(false))
    ORDER BY NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'outbox_migrations'),
             array_position(current_schemas(false), nspname)
    LIMIT 1)

-- name: names (sqlite)
SELECT lower(name) FROM sqlite_master WHERE name LIKE 'outbox%' AND type <> 'trigger'

-- name: names (mysql)
SELECT CAST(table_name AS char) FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 'outbox%'

-- name: restore_history (postgres)
-- Each migration is known by a table that it makes.
DO $restore$
DECLARE
    names name[] := ARRAY(SELECT relname FROM pg_class WHERE relname LIKE 'outbox%' AND relnamespace =
                          (SELECT relnamespace FROM pg_class WHERE oid = 'outbox_migrations'::regclass));
BEGIN
    INSERT INTO outbox_epoch (epoch) VALUES (0) ON CONFLICT DO NOTHING;
    INSERT INTO outbox_migrations (version)
    SELECT column1 FROM (VALUES (0, 'outbox_main'), (1, 'outbox_epoch'), (2, 'outbox_projections')) AS made
    WHERE column2 = ANY (names);
    IF 'outbox_additive_migrations' = ANY (names) THEN
        INSERT INTO outbox_additive_migrations (version)
        SELECT column1 FROM (VALUES (3, 'outbox_additive_migrations'), (4, 'outbox_inbox_parked'), (5, 'outbox_scheduled'),
                                    (6, 'outbox_commands'), (7, 'outbox_topics')) AS made
        WHERE column2 = ANY (names) ON CONFLICT DO NOTHING;
    END IF;
END $restore$

-- name: restore_history (sqlite)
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

-- name: restore_history (mysql)
-- Every migration can run again, so only the outbox's name must be recorded.
INSERT IGNORE INTO outbox_migrations (version)
SELECT 0 FROM information_schema.tables WHERE table_schema = database() AND table_name = 'outbox_main'

-- name: warn_of_later_schema (postgres)
DO $$ BEGIN RAISE WARNING
    'events go to the outbox in schema "%", which is later on the search path than "%": to give that schema an outbox of its own, migrate once with it alone on the path',
    (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass('outbox_migrations')), current_schema();
END $$
