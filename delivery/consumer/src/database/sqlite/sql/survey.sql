SELECT CAST(count(*) AS text), CAST(count(*) FILTER (WHERE state <> 'waiting') AS text),
    coalesce(CAST((julianday() - julianday(min(parked_at))) * 86400 AS text), ''),
    coalesce(CAST((julianday(min(due_at) FILTER (WHERE due_at > strftime('%Y-%m-%dT%H:%M:%fZ'))) - julianday()) * 86400
        AS text), '')
FROM outbox_inbox_parked
WHERE consumer = ?1
