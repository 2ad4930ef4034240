SELECT event_id::text, state, attempts::text, crashes::text,
    CASE WHEN due_at <= clock_timestamp() AND (place > 1 OR EXISTS (
        SELECT FROM outbox_inbox_parked AS free
        WHERE free.consumer = $1 AND free.event_id = page.event_id FOR KEY SHARE SKIP LOCKED
    )) THEN '1' ELSE '0' END,
    encode(headers, 'hex'), encode(payload, 'hex')
FROM (
    SELECT *, row_number() OVER earlier AS place, sum(octet_length(payload)) OVER earlier AS bytes
    FROM (SELECT * FROM outbox_inbox_parked WHERE consumer = $1 AND key_hash = $2 ORDER BY seq LIMIT $3::integer) AS first
    WINDOW earlier AS (ORDER BY seq)
) AS page
WHERE place = 1 OR bytes <= 4000000
ORDER BY seq
