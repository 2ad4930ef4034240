-- Lets go of the events that nothing holds back any more, and sends every relay's cursor back for them.
DELETE FROM outbox_parked AS w WHERE w.reason IS NULL
AND NOT EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < w.position
                AND b.aggregatetype = w.aggregatetype AND b.aggregateid = w.aggregateid);

UPDATE outbox_epoch SET epoch = epoch + 1;
