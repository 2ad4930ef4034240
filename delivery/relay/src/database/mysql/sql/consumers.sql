SELECT consumer, sum(state <> 'waiting'), sum(state = 'waiting'),
    timestampdiff(MICROSECOND, min(parked_at), utc_timestamp(6)) / 1e6
FROM outbox_inbox_parked GROUP BY consumer ORDER BY consumer
