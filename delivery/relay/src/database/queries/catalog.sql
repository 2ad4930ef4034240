-- name: has_history (postgres)
SELECT 1 WHERE to_regclass('outbox_migrations') IS NOT NULL

-- name: has_history (sqlite)
SELECT 1 FROM sqlite_master WHERE name = 'outbox_migrations'

-- name: inbox_tables (postgres)
-- A later schema on the search path may have another outbox's tables.
SELECT has_column_privilege(oid, 'consumer', 'SELECT') AND has_column_privilege(oid, 'state', 'SELECT')
    AND has_column_privilege(oid, 'parked_at', 'SELECT')
FROM pg_class
WHERE relname = 'outbox_inbox_parked'
    AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'outbox_migrations'::regclass)

-- name: inbox_tables (sqlite)
SELECT 1 FROM sqlite_schema WHERE name = 'outbox_inbox_parked'

-- name: inbox_tables (mysql)
-- The catalog hides what the user has no privilege on. So the table counts as missing only for an operator, who can see
-- outbox_discarded, and as unreadable for others.
SELECT count(*) = 3 FROM information_schema.columns
WHERE table_schema = database() AND table_name = 'outbox_inbox_parked'
  AND column_name IN ('consumer', 'state', 'parked_at') AND instr(privileges, 'select')
HAVING count(*) > 0
    OR NOT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = 'outbox_discarded')

-- name: later_schema (postgres)
SELECT nullif(nspname, current_schema()) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = 'outbox_migrations'::regclass

-- name: missing_grants (postgres)
SELECT format('GRANT %s ON %s TO %I;', string_agg(privilege, ', '), name, current_user)
FROM (VALUES ('outbox', 'SELECT,DELETE'),
             ('outbox_queue', 'SELECT,INSERT,DELETE'),
             ('outbox_position', 'SELECT,UPDATE'),
             ('outbox_parked', 'SELECT,INSERT,DELETE'),
             ('outbox_epoch', 'SELECT,UPDATE'),
             ('outbox_published', 'SELECT,INSERT,UPDATE'),
             ('outbox_retained', 'SELECT,INSERT,DELETE'),
             ('outbox_projection_status', 'SELECT'),
             ('outbox_relays', 'SELECT,INSERT,UPDATE,DELETE')) AS needs (name, privileges),
     string_to_table(privileges, ',') AS privilege
WHERE NOT has_table_privilege(name, privilege)
GROUP BY name ORDER BY name

-- name: row_security (postgres)
-- Each of our tables whose policies apply to this role, with the statement that is needed if they may hide a row from it.
SELECT relname, CASE
    WHEN EXISTS (SELECT FROM pg_policy p WHERE polrelid = c.oid AND NOT polpermissive AND polqual IS NOT NULL AND {applies})
        THEN format('ALTER ROLE %I BYPASSRLS;', current_user)
    WHEN EXISTS (SELECT FROM (VALUES ('SELECT', 'r'), ('UPDATE', 'w'), ('DELETE', 'd')) AS commands (privilege, letter)
                 WHERE has_table_privilege(c.oid, privilege) AND NOT EXISTS (
                     SELECT FROM pg_policy p WHERE polrelid = c.oid AND polpermissive AND polcmd::text IN ('*', letter)
                         AND pg_get_expr(polqual, polrelid) = 'true' AND {applies}))
        THEN format('CREATE POLICY outbox_relay ON %s TO %I USING (true);', c.oid::regclass, current_user)
END AS fix
FROM pg_class c
WHERE relrowsecurity AND relname ~ '^outbox.*' AND row_security_active(oid) AND has_table_privilege(oid, 'SELECT')
  AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('outbox_migrations'))

-- name: scheduled_table (postgres)
-- A later schema on the search path may have another's table.
SELECT has_column_privilege(oid, 'due_at', 'SELECT') FROM pg_class
WHERE relname = 'outbox_scheduled'
    AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'outbox_migrations'::regclass)

-- name: scheduled_table (sqlite)
SELECT 1 FROM sqlite_schema WHERE name = 'outbox_scheduled'

-- name: scheduled_table (mysql)
-- The catalog hides it from a user without privileges, but a relay does not start as one.
SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = 'outbox_scheduled'

-- name: schemas (postgres)
SELECT nspname, EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'outbox_migrations')
FROM pg_namespace n WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'

-- name: schemas (mysql)
SELECT schema_name, t.table_name IS NOT NULL FROM information_schema.schemata
LEFT JOIN (SELECT DISTINCT table_schema, table_name FROM information_schema.tables WHERE table_name = 'outbox_migrations') AS t
    ON table_schema = schema_name
WHERE schema_name NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')

-- name: version (postgres)
SELECT coalesce(max(version), 0), min(version) = 0, to_regclass('outbox_main_events') IS NOT NULL FROM outbox_migrations

-- name: version (sqlite)
SELECT coalesce(max(version), 0), min(version) = 0, EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'outbox_main_events')
FROM outbox_migrations

-- name: version (mysql)
SELECT coalesce(max(version), 0), min(version) = 0 FROM outbox_migrations
