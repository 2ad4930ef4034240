INSERT INTO outbox_inbox_types (consumer, aggregatetype, type, kept_for, state)
SELECT $1, value->>0, value->>1, CAST(value->>2 AS bigint), 'read'
FROM json_array_elements($2::json) AS value ORDER BY 2, 3
ON CONFLICT (consumer, aggregatetype, type) DO UPDATE SET state = 'read', kept_for = excluded.kept_for
