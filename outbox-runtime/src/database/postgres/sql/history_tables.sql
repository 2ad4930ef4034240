-- Of the first schema on the search path that has a history. Not `to_regclass`, whose cache may predate the wait for
-- another process's migration.
SELECT relname::text FROM pg_class
WHERE relname IN ('outbox_migrations', 'outbox_additive_migrations') AND relnamespace = (
    SELECT relnamespace FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relname = 'outbox_migrations' AND nspname = ANY (current_schemas(false))
    ORDER BY array_position(current_schemas(false), nspname) LIMIT 1)
