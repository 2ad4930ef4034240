INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers)
SELECT (r->>0)::uuid, r->>1, r->>2, r->>3, (r->>4)::integer, (r->>5)::json, (r->>6)::timestamptz, (r->>7)::jsonb
FROM (SELECT r::jsonb, n FROM json_array_elements($1::json) WITH ORDINALITY AS a (r, n) ORDER BY n OFFSET 0) AS batch
