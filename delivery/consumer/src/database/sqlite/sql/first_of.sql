SELECT event_id, state, CAST(attempts AS text), CAST(crashes AS text),
    CASE WHEN due_at <= strftime('%Y-%m-%dT%H:%M:%fZ') THEN '1' ELSE '0' END, hex(headers), hex(payload)
FROM outbox_inbox_parked JOIN (
    SELECT seq, row_number() OVER earlier AS place, sum(size) OVER earlier AS bytes
    FROM (
        SELECT seq, length(payload) AS size FROM outbox_inbox_parked
        WHERE consumer = ?1 AND key_hash = ?2 ORDER BY seq LIMIT CAST(?3 AS integer)
    )
    WINDOW earlier AS (ORDER BY seq)
) USING (seq)
WHERE place = 1 OR bytes <= 4000000
ORDER BY seq
