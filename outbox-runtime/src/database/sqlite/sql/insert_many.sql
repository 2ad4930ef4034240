INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7
FROM json_each(?) ORDER BY key
