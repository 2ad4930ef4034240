INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, is_checked)
SELECT id, aggregatetype, aggregateid, type, version, payload, replace(occurred_at, 'Z', ''), headers, true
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
