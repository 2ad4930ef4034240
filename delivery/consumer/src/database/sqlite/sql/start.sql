UPDATE outbox_inbox_parked
SET crashes = crashes + 1, due_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || ?6 || ' seconds'),
    state = CASE state WHEN 'newer' THEN 'waiting' ELSE state END
WHERE consumer = ?1 AND event_id IN (
    SELECT value FROM json_each(?5) WHERE EXISTS (
        SELECT 1 FROM outbox_inbox_parked
        WHERE consumer = ?1 AND event_id = ?2 AND attempts = CAST(?3 AS integer) AND crashes = CAST(?4 AS integer)
            AND (due_at <= strftime('%Y-%m-%dT%H:%M:%fZ') OR state = 'newer')
    )
)
