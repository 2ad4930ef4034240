UPDATE outbox_applied SET stream_version = CAST($5 AS bigint)
WHERE name = $1 AND version = CAST($2 AS bigint) AND aggregatetype = $3 AND aggregateid = $4
