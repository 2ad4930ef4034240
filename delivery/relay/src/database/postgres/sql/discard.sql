SELECT count(*) FROM outbox WHERE {selected};

INSERT INTO outbox_discarded ({EVENT_COLUMNS}, error, reason)
SELECT {EVENT_COLUMNS}, coalesce(p.reason, 'it was pending'), {reason}
FROM outbox LEFT JOIN (SELECT seq, reason, position FROM outbox_parked) AS p USING (seq)
WHERE {selected} ORDER BY position, seq;

-- A scan clears away the stamp of a pending event.
DELETE FROM outbox WHERE {selected};
DELETE FROM outbox_parked WHERE NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = outbox_parked.seq);
