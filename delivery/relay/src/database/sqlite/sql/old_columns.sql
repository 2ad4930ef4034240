SELECT name, type, dflt_value IS NOT NULL OR pk = 1 AND lower(type) = 'integer', NOT "notnull" FROM pragma_table_info('outbox')
WHERE EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'outbox' AND type = 'table') ORDER BY cid
