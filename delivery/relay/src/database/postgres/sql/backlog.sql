SELECT count(*), (SELECT count(*) FROM outbox_parked WHERE reason IS NOT NULL),
       coalesce(extract(epoch FROM clock_timestamp() - min(enqueued_at)), 0)
FROM outbox
