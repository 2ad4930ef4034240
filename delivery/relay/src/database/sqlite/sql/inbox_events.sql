SELECT event_id, aggregatetype, hex(aggregateid), type, version, state, attempts, hex(error), parked_at,
    (julianday() - julianday(parked_at)) * 86400,
    (SELECT count(*) FROM outbox_inbox_parked AS later
     WHERE later.consumer = p.consumer AND later.key_hash = p.key_hash AND later.seq > p.seq)
FROM outbox_inbox_parked AS p
WHERE {selected}
ORDER BY seq LIMIT {limit}
