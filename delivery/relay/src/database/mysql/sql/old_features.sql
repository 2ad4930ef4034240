SELECT concat('the trigger ', trigger_name), NULL, NULL FROM information_schema.triggers
WHERE event_object_schema = database() AND event_object_table = '{table}';

SELECT concat('the unique index ', index_name), if(count(*) = 1, min(column_name), NULL), NULL FROM information_schema.statistics
WHERE table_schema = database() AND table_name = '{table}' AND non_unique = 0 GROUP BY index_name;

SELECT concat('the foreign key ', constraint_name), NULL, NULL FROM information_schema.referential_constraints
WHERE constraint_schema = database() AND '{table}' IN (table_name, referenced_table_name);

-- MariaDB gives each JSON column a check of that column's name.
SELECT concat('the check ', constraint_name), NULL, NULL FROM information_schema.table_constraints t
WHERE table_schema = database() AND table_name = '{table}' AND constraint_type = 'CHECK' AND NOT EXISTS (
    SELECT 1 FROM information_schema.check_constraints c
    WHERE c.constraint_schema = database() AND c.constraint_name = t.constraint_name AND check_clause LIKE 'json_valid(%');

SELECT 'partitions', NULL, NULL FROM information_schema.partitions
WHERE table_schema = database() AND table_name = '{table}' AND partition_name IS NOT NULL LIMIT 1;

SELECT concat('the generated column ', column_name), NULL, NULL FROM information_schema.columns
WHERE table_schema = database() AND table_name = '{table}' AND generation_expression <> '';

SELECT '', NULL, column_name FROM information_schema.columns
WHERE table_schema = database() AND table_name = '{table}' AND data_type = 'datetime'
  AND (convert_tz('2025-01-01', @@global.time_zone, '+00:00') <> '2025-01-01'
       OR convert_tz('2025-07-01', @@global.time_zone, '+00:00') <> '2025-07-01')
