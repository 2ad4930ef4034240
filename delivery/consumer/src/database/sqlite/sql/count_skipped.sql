INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, skipped, state)
SELECT ?1, value->>0, value->>1, CAST(value->>2 AS bigint), 'skipped'
FROM json_each(?2) WHERE true
ON CONFLICT (consumer, aggregatetype, type) DO UPDATE SET skipped = outbox_inbox_types.skipped + excluded.skipped
