SELECT event_id, state, CAST(attempts AS char), CAST(crashes AS char), if(due_at <= utc_timestamp(6), '1', '0'),
    hex(headers), hex(payload)
FROM (
    SELECT seq, row_number() OVER earlier AS place, sum(size) OVER earlier AS bytes
    FROM (
        SELECT seq, length(payload) AS size FROM outbox_inbox_parked FORCE INDEX (outbox_inbox_parked_by_key)
        WHERE consumer = ? AND key_hash = ? ORDER BY seq LIMIT ?
    ) AS oldest
    WINDOW earlier AS (ORDER BY seq)
) AS sized
STRAIGHT_JOIN outbox_inbox_parked ON outbox_inbox_parked.seq = sized.seq
WHERE place = 1 OR bytes <= 4000000
ORDER BY sized.seq
