INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, headers,
    payload, state, error, attempts, crashes, due_at)
SELECT $1, (r->>'id')::uuid, r->>'key_hash', r->>'aggregate', decode(r->>'key', 'hex'), r->>'type',
    (r->>'version')::bigint, decode(r->>'headers', 'hex'), decode(r->>'payload', 'hex'), r->>'state',
    decode(r->>'error', 'hex'), (r->>'attempts')::integer, (r->>'crashes')::integer,
    clock_timestamp() + (r->>'due_in')::float8 * interval '1 second'
FROM jsonb_array_elements($2::jsonb) WITH ORDINALITY AS rows (r, n)
ORDER BY n
ON CONFLICT DO NOTHING
