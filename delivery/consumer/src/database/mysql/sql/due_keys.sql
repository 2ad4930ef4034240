SELECT key_hash
FROM (SELECT min(seq) AS first_seq FROM outbox_inbox_parked WHERE consumer = ? GROUP BY key_hash) AS firsts
STRAIGHT_JOIN outbox_inbox_parked ON seq = first_seq
WHERE due_at <= utc_timestamp(6) OR state = 'newer'
    AND version <= CAST(json_extract(convert(? USING utf8mb4), concat('$.', json_quote(type))) AS signed)
ORDER BY seq
LIMIT ?
