INSERT INTO outbox_applied SELECT name, version, $3, $4, 0 FROM outbox_projections
WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0
  AND pg_advisory_xact_lock_shared('outbox_applied'::regclass::oid::bigint) IS NOT NULL FOR KEY SHARE
ON CONFLICT (name, version, aggregatetype, aggregateid) DO UPDATE SET stream_version = outbox_applied.stream_version
RETURNING CAST(stream_version AS text)
