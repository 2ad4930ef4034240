SELECT consumer, count(*) FILTER (WHERE state <> 'waiting'), count(*) FILTER (WHERE state = 'waiting'),
    (julianday() - julianday(min(parked_at))) * 86400
FROM outbox_inbox_parked GROUP BY consumer ORDER BY consumer
