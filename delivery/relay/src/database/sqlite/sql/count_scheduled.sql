SELECT events, due, {first}, coalesce((julianday() - julianday(earliest)) * 86400, 0) FROM (
    SELECT count(*) AS events, count(*) FILTER (WHERE julianday(due_at) < julianday()) AS due,
           strftime('%Y-%m-%dT%H:%M:%fZ', min(julianday(due_at))) AS earliest
    FROM outbox_scheduled
)
