SELECT '' FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relname = 'outbox' AND nspname = current_schema()
