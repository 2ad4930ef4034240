-- A handler locks the claims first too, and in this order. A claim that has been pruned is made again.
INSERT INTO outbox_inbox (consumer, event_id)
SELECT consumer, event_id FROM outbox_inbox_parked WHERE {selected} ORDER BY event_id
ON DUPLICATE KEY UPDATE claimed_at = utc_timestamp(6);

-- The lock passes over a row that a handler has finished meanwhile.
INSERT INTO outbox_inbox_discarded (consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload,
    error, reason)
SELECT consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload, error, {reason}
FROM outbox_inbox_parked WHERE {selected} ORDER BY seq FOR UPDATE;
SET @outbox_copied = row_count(), @outbox_first = last_insert_id();

-- Only what has been copied goes, and not a row that was stored since.
DELETE p FROM outbox_inbox_discarded d STRAIGHT_JOIN outbox_inbox_parked p FORCE INDEX (outbox_inbox_parked_by_id)
    ON p.consumer = d.consumer AND p.event_id = d.event_id
WHERE @outbox_copied > 0 AND d.copy_id >= @outbox_first;
SELECT @outbox_copied
