-- The row of one of three slots whose digest starts with $5.
SELECT aggregatetype, CAST(stream_version AS text), key_ids, state, digest FROM outbox_snapshots
WHERE aggregatetype IN ($1, $2, $3) AND aggregateid = $4 AND substr(digest, 1, length($5)) = $5
ORDER BY stream_version DESC LIMIT 1
