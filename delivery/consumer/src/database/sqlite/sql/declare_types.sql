INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, kept_for, state)
SELECT ?1, value->>0, value->>1, CAST(value->>2 AS bigint), 'read'
FROM json_each(?2) WHERE true
ON CONFLICT (consumer, aggregatetype, type) DO UPDATE SET state = 'read', kept_for = excluded.kept_for
