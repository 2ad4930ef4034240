SELECT CAST(stream_version AS text), key_ids, state, digest FROM outbox_snapshots
WHERE aggregatetype = $1 AND aggregateid = $2
