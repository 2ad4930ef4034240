SELECT 'the trigger ' || name, NULL, NULL FROM sqlite_schema WHERE type = 'trigger' AND lower(tbl_name) = 'outbox';

SELECT 'the unique index ' || i.name, CASE count(*) WHEN 1 THEN min(c.name) END, NULL
FROM pragma_index_list('outbox') AS i, pragma_index_info(i.name) AS c WHERE i."unique" GROUP BY i.name;

SELECT 'a foreign key of ' || t.name, NULL, NULL FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS k
WHERE t.type = 'table' AND 'outbox' IN (lower(t.name), lower(k."table"));

SELECT 'the generated column ' || name, NULL, NULL FROM pragma_table_xinfo('outbox') WHERE hidden > 1;

SELECT 'a check', NULL, NULL FROM sqlite_schema WHERE lower(name) = 'outbox' AND upper(sql) GLOB '*[^A-Z0-9_]CHECK[ (]*'
