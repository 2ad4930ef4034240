INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT seq, seq, aggregatetype, aggregateid, {blocks_key}, r.column3 FROM (VALUES {events}) AS r CROSS JOIN outbox
WHERE seq = r.column1 AND replace(lower(id), '-', '') = replace(r.column2, '-', '')
ON CONFLICT DO NOTHING;
