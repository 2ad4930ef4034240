WITH old AS (SELECT oid, relkind, relrowsecurity FROM pg_class WHERE oid = to_regclass(quote_ident(current_schema()) || '.' || 'outbox'))
SELECT 'row-level security', NULL::name, NULL::name FROM old WHERE relrowsecurity
UNION ALL SELECT 'partitions or inheritance', NULL, NULL FROM old
    WHERE relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE old.oid IN (inhparent, inhrelid))
UNION ALL SELECT 'a grant on the column ' || attname, NULL, NULL FROM old JOIN pg_attribute ON attrelid = old.oid
    WHERE cardinality(attacl) > 0 AND NOT attisdropped
UNION ALL SELECT 'the generated column ' || attname, NULL, NULL FROM old JOIN pg_attribute ON attrelid = old.oid
    WHERE attgenerated <> '' AND NOT attisdropped
UNION ALL SELECT 'the trigger ' || tgname, NULL, NULL FROM old JOIN pg_trigger ON tgrelid = old.oid WHERE NOT tgisinternal
UNION ALL SELECT 'the rule ' || rulename, NULL, NULL FROM old JOIN pg_rewrite ON ev_class = old.oid
UNION ALL SELECT 'the constraint ' || conname, NULL, NULL FROM old JOIN pg_constraint ON old.oid IN (conrelid, confrelid)
    WHERE contype IN ('c', 'f', 'x')
UNION ALL SELECT 'the unique index ' || indexrelid::regclass,
    (SELECT attname FROM pg_attribute WHERE attrelid = old.oid AND attnum = indkey[0] AND indnkeyatts = 1), NULL
    FROM old JOIN pg_index ON indrelid = old.oid WHERE indisunique
UNION ALL SELECT '', NULL, attname FROM old JOIN pg_attribute ON attrelid = old.oid, pg_settings
    WHERE atttypid = 'timestamp'::regtype AND name = 'TimeZone' AND EXISTS (
        SELECT FROM unnest('{2025-01-01,2025-07-01}'::timestamp[]) AS day WHERE day AT TIME ZONE reset_val <> day AT TIME ZONE 'UTC')
