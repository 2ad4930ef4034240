-- Of the first schema on the search path that has a history, or else of the first. Not `to_regclass`, whose cache may
-- predate the wait for another process's migration.
SELECT relname::text FROM pg_class
WHERE relname LIKE 'outbox%' AND relnamespace = (
    SELECT oid FROM pg_namespace n WHERE nspname = ANY (current_schemas(false))
    ORDER BY NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'outbox_migrations'),
             array_position(current_schemas(false), nspname)
    LIMIT 1)
