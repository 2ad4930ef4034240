SELECT CAST(count(*) AS char), CAST(count(nullif(state, 'waiting')) AS char),
    coalesce(CAST(timestampdiff(MICROSECOND, min(parked_at), utc_timestamp(6)) * 0.000001 AS char), ''),
    coalesce(CAST(timestampdiff(MICROSECOND, utc_timestamp(6), min(if(due_at > utc_timestamp(6), due_at, NULL))) * 0.000001
        AS char), '')
FROM outbox_inbox_parked
WHERE consumer = ?
