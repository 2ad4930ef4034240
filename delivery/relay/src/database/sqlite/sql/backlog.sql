SELECT count(*), (SELECT count(*) FROM outbox_parked WHERE reason IS NOT NULL),
       coalesce((julianday() - julianday(min(enqueued_at))) * 86400, 0)
FROM outbox
