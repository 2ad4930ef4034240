SELECT CAST(coalesce(max(position), 0) AS text) FROM outbox_events
