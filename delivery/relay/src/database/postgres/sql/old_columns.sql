SELECT attname, format_type(atttypid, atttypmod), atthasdef OR attidentity <> '', NOT attnotnull
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE relname = 'outbox' AND nspname = current_schema() AND relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
