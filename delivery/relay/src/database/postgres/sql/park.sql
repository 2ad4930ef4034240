INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT r.seq, r.position, o.aggregatetype, o.aggregateid, {blocks_key}, convert_from(decode(r.reason, 'hex'), 'UTF8')
FROM unnest('{{{positions}}}'::bigint[], '{{{seqs}}}'::bigint[], '{{{ids}}}'::uuid[], '{{{reasons}}}'::text[])
     AS r (position, seq, id, reason)
CROSS JOIN LATERAL (SELECT aggregatetype, aggregateid FROM outbox WHERE seq = r.seq AND id = r.id OFFSET 0) AS o
ON CONFLICT DO NOTHING;
