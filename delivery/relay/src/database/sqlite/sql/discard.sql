SELECT count(*) FROM outbox WHERE {selected};

INSERT INTO outbox_discarded ({EVENT_COLUMNS}, error, reason)
SELECT {EVENT_COLUMNS}, coalesce(p.reason, 'it was pending'), {reason}
FROM outbox LEFT JOIN (SELECT seq, reason, position FROM outbox_parked) AS p USING (seq)
WHERE {selected} ORDER BY position, seq;

-- An adopted table lets a row be deleted only while the epoch is negative.
UPDATE outbox_epoch SET epoch = ~epoch;
DELETE FROM outbox WHERE {selected};
UPDATE outbox_epoch SET epoch = ~epoch;
DELETE FROM outbox_parked WHERE NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = outbox_parked.seq);
