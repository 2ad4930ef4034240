SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint)
AND aggregatetype = $3 AND aggregateid = $4 AND stream_version >= CAST($5 AS bigint)
