INSERT INTO outbox_inbox_positions (consumer, source, identity, position)
SELECT $1, value->>0, value->>1, CAST(value->>2 AS bigint)
FROM json_array_elements($2::json) AS value ORDER BY 2, 3
ON CONFLICT (consumer, source) DO UPDATE SET identity = excluded.identity, position = excluded.position, gap = ''
