-- name: delete_snapshot
DELETE FROM outbox_snapshots WHERE aggregatetype = $1 AND aggregateid = $2

-- name: save_snapshot
INSERT INTO outbox_snapshots VALUES ($1, $2, CAST($3 AS bigint), $4, $5, $6)
ON CONFLICT (aggregatetype, aggregateid) DO UPDATE SET stream_version = excluded.stream_version,
    key_ids = excluded.key_ids, digest = excluded.digest, state = excluded.state

-- name: snapshot
-- The row of one of three slots whose digest starts with $5.
SELECT aggregatetype, CAST(stream_version AS text), key_ids, state, digest FROM outbox_snapshots
WHERE aggregatetype IN ($1, $2, $3) AND aggregateid = $4 AND substr(digest, 1, length($5)) = $5
ORDER BY stream_version DESC LIMIT 1

-- name: snapshot_slots
SELECT aggregatetype, digest FROM outbox_snapshots WHERE aggregatetype IN ($1, $2, $3, $4) AND aggregateid = $5
