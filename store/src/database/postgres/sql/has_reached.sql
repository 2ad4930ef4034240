SELECT CAST(count(*) AS text)
FROM outbox_events e JOIN outbox_projections p ON p.name = $1 AND p.version = CAST($2 AS bigint)
WHERE aggregatetype = $3 AND aggregateid = $4 AND stream_version = CAST($5 AS bigint)
HAVING max(e.position) <= min(p.position)
UNION ALL
SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint)
AND aggregatetype = $3 AND aggregateid = $4 AND stream_version >= CAST($5 AS bigint)
