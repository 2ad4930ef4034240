UPDATE outbox_inbox_parked
SET state = r->>'state', error = decode(r->>'error', 'hex'), attempts = (r->>'attempts')::integer,
    crashes = (r->>'crashes')::integer, due_at = clock_timestamp() + (r->>'due_in')::float8 * interval '1 second'
FROM (SELECT $3::jsonb) AS standing (r)
WHERE consumer = $1 AND event_id = $2::uuid
