INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT seq, {position}, aggregatetype, aggregateid, {blocks_key}, {reason} FROM outbox WHERE seq = {seq} AND id = '{id}'
ON CONFLICT DO NOTHING;
