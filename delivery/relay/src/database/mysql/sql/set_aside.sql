-- Gives 1 and locks what is parked, or gives 0 at once.
SELECT count(*) INTO @outbox_locked FROM outbox_epoch FOR UPDATE SKIP LOCKED;

REPLACE INTO outbox_parked (seq, id, position, aggregatetype, aggregateid)
SELECT o.seq, o.id, o.seq, o.aggregatetype, o.aggregateid
FROM outbox o FORCE INDEX (PRIMARY) LEFT JOIN outbox_parked p ON p.seq = o.seq AND p.id = o.id
WHERE @outbox_locked = 1 AND o.seq IN ({positions}) AND p.seq IS NULL AND {is_held_back};

SELECT @outbox_locked
