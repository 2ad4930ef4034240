SELECT consumer, count(*) FILTER (WHERE state <> 'waiting'), count(*) FILTER (WHERE state = 'waiting'),
    extract(epoch FROM clock_timestamp() - min(parked_at))
FROM outbox_inbox_parked GROUP BY consumer ORDER BY consumer
