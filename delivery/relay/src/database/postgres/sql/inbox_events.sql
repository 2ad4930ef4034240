SELECT event_id, aggregatetype, encode(aggregateid, 'hex'), type, version, state, attempts, encode(error, 'hex'), parked_at,
    extract(epoch FROM clock_timestamp() - parked_at),
    (SELECT count(*) FROM outbox_inbox_parked AS later
     WHERE later.consumer = p.consumer AND later.key_hash = p.key_hash AND later.seq > p.seq)
FROM outbox_inbox_parked AS p
WHERE {selected}
ORDER BY seq LIMIT {limit}
