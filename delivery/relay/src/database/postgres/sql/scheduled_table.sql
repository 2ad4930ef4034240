-- A later schema on the search path may have another's table.
SELECT has_column_privilege(oid, 'due_at', 'SELECT') FROM pg_class
WHERE relname = 'outbox_scheduled'
    AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'outbox_migrations'::regclass)
