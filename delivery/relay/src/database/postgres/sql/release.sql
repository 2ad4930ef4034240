-- Queues the events that nothing holds back any more, and sends every relay's cursor back for them.
WITH freed AS (
    DELETE FROM outbox_parked w WHERE w.reason IS NULL
    AND NOT EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < w.position
                    AND b.aggregatetype = w.aggregatetype AND b.aggregateid = w.aggregateid)
    RETURNING position, seq)
INSERT INTO outbox_queue (position, seq, partition, size)
SELECT position, seq, outbox_partition(aggregatetype, aggregateid),
       octet_length(payload::text) + octet_length(headers::text)
FROM freed JOIN outbox USING (seq) ON CONFLICT DO NOTHING;

UPDATE outbox_epoch SET epoch = epoch + 1;
