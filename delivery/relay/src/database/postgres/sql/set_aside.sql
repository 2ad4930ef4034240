-- Gives 1 and locks what is parked, or gives 0 at once.
SELECT set_config('outbox.locked', count(*)::text, true) FROM (SELECT FROM outbox_epoch FOR NO KEY UPDATE SKIP LOCKED) AS e;

INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid)
SELECT o.seq, q.position, o.aggregatetype, o.aggregateid
-- The limit fixes the order of the join.
FROM (SELECT position, seq FROM outbox_queue WHERE position IN ({positions}) LIMIT 2147483647) AS q CROSS JOIN outbox o
WHERE current_setting('outbox.locked') = '1' AND o.seq = q.seq
  AND EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < q.position
              AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid)
ON CONFLICT DO NOTHING;
