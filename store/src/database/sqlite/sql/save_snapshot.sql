INSERT INTO outbox_snapshots VALUES ($1, $2, CAST($3 AS bigint), $4, $5, $6)
ON CONFLICT (aggregatetype, aggregateid) DO UPDATE SET stream_version = excluded.stream_version,
    key_ids = excluded.key_ids, digest = excluded.digest, state = excluded.state
