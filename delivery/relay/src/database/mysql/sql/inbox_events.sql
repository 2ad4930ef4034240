SELECT event_id, aggregatetype, hex(aggregateid), type, version, state, attempts, hex(error),
    concat(parked_at, '+00'),
    timestampdiff(MICROSECOND, parked_at, utc_timestamp(6)) / 1e6,
    (SELECT count(*) FROM outbox_inbox_parked AS later
     WHERE later.consumer = p.consumer AND later.key_hash = p.key_hash AND later.seq > p.seq)
FROM outbox_inbox_parked AS p
WHERE {selected}
ORDER BY seq LIMIT {limit}
