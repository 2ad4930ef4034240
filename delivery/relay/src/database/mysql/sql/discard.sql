INSERT INTO outbox_discarded ({EVENT_COLUMNS}, error, reason)
SELECT o.id, o.aggregatetype, o.aggregateid, o.type, o.version, o.payload, o.occurred_at, o.headers,
       coalesce((SELECT p.reason FROM outbox_parked p WHERE p.seq = o.seq AND p.id = o.id), 'it was pending'), {reason}
FROM {selected} ORDER BY o.seq FOR UPDATE;
SELECT row_count();

DELETE o FROM {selected};
DELETE p FROM outbox_parked p LEFT JOIN outbox o FORCE INDEX (PRIMARY) ON o.seq = p.seq AND o.id = p.id WHERE o.seq IS NULL;
