SELECT column_name, column_type, coalesce(column_default, 'NULL') <> 'NULL' OR instr(extra, 'auto_increment') > 0,
       is_nullable = 'YES'
FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
WHERE table_schema = database() AND table_name = '{table}' AND table_type = 'BASE TABLE' ORDER BY ordinal_position
