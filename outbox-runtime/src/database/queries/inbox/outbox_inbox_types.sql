-- name: count_skipped (postgres)
INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, skipped, state)
SELECT $1, value->>0, value->>1, CAST(value->>2 AS bigint), 'skipped'
FROM json_array_elements($2::json) AS value ORDER BY 2, 3
ON CONFLICT (consumer, aggregatetype, type) DO UPDATE SET skipped = outbox_inbox_types.skipped + excluded.skipped

-- name: count_skipped (sqlite)
INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, skipped, state)
SELECT ?1, value->>0, value->>1, CAST(value->>2 AS bigint), 'skipped'
FROM json_each(?2) WHERE true
ON CONFLICT (consumer, aggregatetype, type) DO UPDATE SET skipped = outbox_inbox_types.skipped + excluded.skipped

-- name: count_skipped (mysql)
INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, skipped, state)
SELECT ?, one, two, n, 'skipped'
FROM json_table(?, '$[*]' COLUMNS (one varchar(300) PATH '$[0]', two varchar(300) PATH '$[1]', n bigint PATH '$[2]')) AS given
ORDER BY one, two
ON DUPLICATE KEY UPDATE skipped = outbox_inbox_types.skipped + values(skipped)

-- name: declare_types (postgres)
INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, kept_for, state)
SELECT $1, value->>0, value->>1, CAST(value->>2 AS bigint), 'read'
FROM json_array_elements($2::json) AS value ORDER BY 2, 3
ON CONFLICT (consumer, aggregatetype, type) DO UPDATE SET state = 'read', kept_for = excluded.kept_for

-- name: declare_types (sqlite)
INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, kept_for, state)
SELECT ?1, value->>0, value->>1, CAST(value->>2 AS bigint), 'read'
FROM json_each(?2) WHERE true
ON CONFLICT (consumer, aggregatetype, type) DO UPDATE SET state = 'read', kept_for = excluded.kept_for

-- name: declare_types (mysql)
INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, kept_for, state)
SELECT ?, one, two, n, 'read'
FROM json_table(?, '$[*]' COLUMNS (one varchar(300) PATH '$[0]', two varchar(300) PATH '$[1]', n bigint PATH '$[2]')) AS given
ORDER BY one, two
ON DUPLICATE KEY UPDATE state = 'read', kept_for = values(kept_for)

-- name: ignore_type (postgres)
UPDATE outbox_inbox_types SET state = 'ignored' WHERE consumer = $1 AND type = $2

-- name: ignore_type (sqlite)
UPDATE outbox_inbox_types SET state = 'ignored' WHERE consumer = ?1 AND type = ?2

-- name: ignore_type (mysql)
UPDATE outbox_inbox_types SET state = 'ignored' WHERE consumer = ? AND type = ?

-- name: read_types (postgres)
SELECT aggregatetype, type FROM outbox_inbox_types WHERE consumer = $1 AND state = 'read'

-- name: read_types (sqlite)
SELECT aggregatetype, type FROM outbox_inbox_types WHERE consumer = ?1 AND state = 'read'

-- name: read_types (mysql)
SELECT aggregatetype, type FROM outbox_inbox_types WHERE consumer = ? AND state = 'read'

-- name: consumer_types
SELECT consumer, aggregatetype, type, skipped, state, kept_for FROM outbox_inbox_types ORDER BY 1, 2, 3
