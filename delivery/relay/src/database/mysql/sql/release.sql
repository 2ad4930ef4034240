-- Lets go of the events that nothing holds back any more, and sends every relay's cursor back for them.
DELETE w FROM outbox_parked w
LEFT JOIN outbox_parked b ON b.blocks_key = true AND b.aggregatetype = w.aggregatetype AND b.aggregateid = w.aggregateid
                         AND b.position < w.position
WHERE w.reason IS NULL AND b.seq IS NULL;

UPDATE outbox_epoch SET epoch = epoch + 1;
