INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid)
SELECT seq, seq, aggregatetype, aggregateid FROM outbox o
WHERE seq IN ({positions})
  AND EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < o.seq
              AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid)
ON CONFLICT DO NOTHING;
