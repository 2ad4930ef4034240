SELECT stream_version || ' ' || version || ' ' || type, CASE WHEN size <= 4000 THEN CAST(payload AS text) ELSE '' END
FROM outbox_events
WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint)
  AND stream_version <= CAST($4 AS bigint)
ORDER BY stream_version
