-- What it replaces is left from an event that had the same number.
REPLACE INTO outbox_parked (seq, id, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT o.seq, o.id, o.seq, o.aggregatetype, o.aggregateid, {blocks_key}, {reason}
FROM outbox o FORCE INDEX (PRIMARY) LEFT JOIN outbox_parked p ON p.seq = o.seq AND p.id = o.id
WHERE o.seq IN ({seqs}) AND lower(o.id) IN ({ids}) AND p.seq IS NULL;
