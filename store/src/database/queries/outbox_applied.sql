-- name: delete_applied
DELETE FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint)

-- name: has_applied
SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint) LIMIT 1

-- name: is_applied
SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint)
AND aggregatetype = $3 AND aggregateid = $4 AND stream_version >= CAST($5 AS bigint)

-- name: lock_applied (postgres)
INSERT INTO outbox_applied SELECT name, version, $3, $4, 0 FROM outbox_projections
WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0
  AND pg_advisory_xact_lock_shared('outbox_applied'::regclass::oid::bigint) IS NOT NULL FOR KEY SHARE
ON CONFLICT (name, version, aggregatetype, aggregateid) DO UPDATE SET stream_version = outbox_applied.stream_version
RETURNING CAST(stream_version AS text)

-- name: lock_applied (sqlite)
INSERT INTO outbox_applied SELECT name, version, $3, $4, 0 FROM outbox_projections
WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0
ON CONFLICT (name, version, aggregatetype, aggregateid) DO UPDATE SET stream_version = outbox_applied.stream_version
RETURNING CAST(stream_version AS text)

-- name: set_applied
UPDATE outbox_applied SET stream_version = CAST($5 AS bigint)
WHERE name = $1 AND version = CAST($2 AS bigint) AND aggregatetype = $3 AND aggregateid = $4
