SELECT CAST((SELECT coalesce(max(position), 0) FROM outbox_events) AS text), CAST(count(*) AS text)
FROM (SELECT 1 FROM outbox_events WHERE position IS NULL ORDER BY recorded_at LIMIT 5000) AS unplaced
