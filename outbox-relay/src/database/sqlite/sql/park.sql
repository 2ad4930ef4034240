INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT seq, seq, aggregatetype, aggregateid, {blocks_key}, {reason} FROM outbox
WHERE seq = {seq} AND replace(lower(id), '-', '') = replace('{id}', '-', '')
ON CONFLICT DO NOTHING;
