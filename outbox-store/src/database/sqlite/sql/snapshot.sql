-- The state's own row, under $1, or else the one under the aggregate's bare name, $3.
SELECT aggregatetype, CAST(stream_version AS text), key_ids, state, digest FROM outbox_snapshots
WHERE aggregatetype IN ($1, $3) AND aggregateid = $2 ORDER BY length(aggregatetype) DESC LIMIT 1
