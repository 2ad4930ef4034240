SELECT schema_name, t.table_name IS NOT NULL FROM information_schema.schemata
LEFT JOIN (SELECT DISTINCT table_schema, table_name FROM information_schema.tables WHERE table_name = 'outbox_migrations') AS t
    ON table_schema = schema_name
WHERE schema_name NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
