-- A later schema on the search path may have another outbox's tables.
SELECT has_column_privilege(oid, 'consumer', 'SELECT') AND has_column_privilege(oid, 'state', 'SELECT')
    AND has_column_privilege(oid, 'parked_at', 'SELECT')
FROM pg_class
WHERE relname = 'outbox_inbox_parked'
    AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'outbox_migrations'::regclass)
