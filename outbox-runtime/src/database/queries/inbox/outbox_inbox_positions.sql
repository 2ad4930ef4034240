-- name: positions (postgres)
SELECT source, CAST(position AS text), identity, gap FROM outbox_inbox_positions WHERE consumer = $1

-- name: positions (sqlite)
SELECT source, CAST(position AS text), identity, gap FROM outbox_inbox_positions WHERE consumer = ?1

-- name: positions (mysql)
SELECT source, CAST(position AS char), identity, gap FROM outbox_inbox_positions WHERE consumer = ?

-- name: record_gap (postgres)
UPDATE outbox_inbox_positions SET gap = $3 WHERE consumer = $1 AND source = $2 AND position >= 0

-- name: record_gap (sqlite)
UPDATE outbox_inbox_positions SET gap = ?3 WHERE consumer = ?1 AND source = ?2 AND position >= 0

-- name: record_gap (mysql)
UPDATE (SELECT CAST(? AS char(200)) AS name, CAST(? AS char(300) CHARACTER SET utf8mb4) COLLATE utf8mb4_bin AS place) AS given
STRAIGHT_JOIN outbox_inbox_positions ON consumer = name AND source = place
SET gap = ? WHERE position >= 0

-- name: save_positions (postgres)
INSERT INTO outbox_inbox_positions (consumer, source, identity, position)
SELECT $1, value->>0, value->>1, CAST(value->>2 AS bigint)
FROM json_array_elements($2::json) AS value ORDER BY 2, 3
ON CONFLICT (consumer, source) DO UPDATE SET identity = excluded.identity, position = excluded.position, gap = ''

-- name: save_positions (sqlite)
INSERT INTO outbox_inbox_positions (consumer, source, identity, position)
SELECT ?1, value->>0, value->>1, CAST(value->>2 AS bigint)
FROM json_each(?2) WHERE true
ON CONFLICT (consumer, source) DO UPDATE SET identity = excluded.identity, position = excluded.position, gap = ''

-- name: save_positions (mysql)
INSERT INTO outbox_inbox_positions (consumer, source, identity, position)
SELECT ?, one, two, n
FROM json_table(?, '$[*]' COLUMNS (one varchar(300) PATH '$[0]', two varchar(300) PATH '$[1]', n bigint PATH '$[2]')) AS given
ORDER BY one, two
ON DUPLICATE KEY UPDATE identity = values(identity), position = values(position), gap = ''

-- name: accept_gaps
UPDATE outbox_inbox_positions SET position = -1, gap = '' WHERE consumer = {consumer} AND gap <> ''

-- name: gaps
SELECT consumer, gap FROM outbox_inbox_positions WHERE gap <> '' ORDER BY consumer, source
