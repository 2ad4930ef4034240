-- name: enqueued (postgres)
-- A visible row without a stamp is this transaction's own, and will commit after the others.
SELECT type, version::text, payload::text FROM outbox LEFT JOIN outbox_queue q USING (seq)
-- A lower number comes from a sequence that was reset.
WHERE (seq > $1::bigint OR seq < 4294967296)
  AND ($2 IN ('', q.xmin::text) OR q.seq IS NULL AND $2 = pg_current_xact_id_if_assigned()::xid::text)
ORDER BY position, seq

-- name: enqueued (sqlite)
SELECT type, CAST(version AS text), payload FROM outbox WHERE seq > ? ORDER BY seq

-- name: enqueued (mysql)
-- Through binary, so that the bytes are not converted to the connection's character set.
SELECT CAST(CAST(type AS binary) AS char), CAST(version AS char), CAST(CAST(payload AS binary) AS char)
FROM outbox WHERE seq > CAST(? AS signed) ORDER BY seq

-- name: insert (postgres)
INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) VALUES ($1::text::uuid, $2, $3, $4, $5::text::integer, $6::text::json, $7::text::timestamptz, $8::text::jsonb)

-- name: insert (sqlite)
INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) VALUES (?, ?, ?, ?, ?, ?, ?, ?)

-- name: insert (mysql)
INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) VALUES (?, ?, convert(CAST(? AS binary) USING utf8mb4), ?, ?, convert(CAST(? AS binary) USING utf8mb4), replace(?, 'Z', ''), convert(CAST(? AS binary) USING utf8mb4))

-- name: insert_checked (postgres)
INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, key_partition)
VALUES ($1::text::uuid, $2, $3, $4, $5::text::integer, $6::text::json, $7::text::timestamptz, $8::text::jsonb,
        $9::text::smallint)

-- name: insert_checked (mysql)
INSERT INTO outbox (is_checked, id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
VALUES (nullif(?, ''), ?, ?, convert(CAST(? AS binary) USING utf8mb4), ?, ?, convert(CAST(? AS binary) USING utf8mb4),
        replace(?, 'Z', ''), convert(CAST(? AS binary) USING utf8mb4))

-- name: insert_many (postgres)
INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
SELECT (r->>0)::uuid, r->>1, r->>2, r->>3, (r->>4)::integer, (r->>5)::json, (r->>6)::timestamptz, (r->>7)::jsonb
FROM (SELECT r::jsonb, n FROM json_array_elements($1::json) WITH ORDINALITY AS a (r, n) ORDER BY n OFFSET 0) AS batch

-- name: insert_many (sqlite)
INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7
FROM json_each(?) ORDER BY key

-- name: insert_many (mysql)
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

-- name: watch (postgres)
SELECT coalesce(max(seq), 0)::text, pg_current_xact_id()::xid::text FROM outbox

-- name: watch (sqlite)
SELECT CAST(coalesce(max(seq), 0) AS text), '' FROM outbox

-- name: watch (mysql)
SELECT CAST(coalesce(max(seq), 0) AS char), '' FROM outbox
