SELECT CAST(coalesce(max(stream_version), 0) AS text) FROM outbox_events WHERE aggregatetype = $1 AND aggregateid = $2
