-- Only in strict mode does a null fail an insert of several rows.
/*M! SET STATEMENT sql_mode = 'STRICT_ALL_TABLES' FOR */ INSERT /*+ SET_VAR(sql_mode = 'STRICT_ALL_TABLES') */
INTO outbox (is_checked, id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
SELECT nullif(?, ''), id, aggregatetype, aggregateid, type, version, payload, replace(occurred_at, 'Z', ''), headers
FROM json_table(convert(CAST(? AS binary) USING utf8mb4), '$[*]' COLUMNS (
    n FOR ORDINALITY,
    id varchar(36) PATH '$[0]',
    aggregatetype varchar(200) PATH '$[1]',
    aggregateid varchar(1024) CHARACTER SET utf8mb4 PATH '$[2]',
    type varchar(200) PATH '$[3]',
    version varchar(10) PATH '$[4]',
    payload longtext CHARACTER SET utf8mb4 PATH '$[5]',
    occurred_at varchar(32) PATH '$[6]',
    headers mediumtext CHARACTER SET utf8mb4 PATH '$[7]')) AS batch
ORDER BY n
