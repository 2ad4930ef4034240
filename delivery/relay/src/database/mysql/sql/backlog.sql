SELECT count(*), (SELECT count(*) FROM outbox_parked WHERE reason IS NOT NULL),
       coalesce(timestampdiff(MICROSECOND, min(enqueued_at), utc_timestamp(6)) / 1e6, 0)
FROM outbox
