INSERT INTO outbox_inbox_parked (consumer, event_id, key_hash, aggregatetype, aggregateid, type, version, headers,
    payload, state, error, attempts, crashes, due_at)
SELECT ?1, value->>'id', value->>'key_hash', value->>'aggregate', unhex(value->>'key'), value->>'type',
    value->>'version', unhex(value->>'headers'), unhex(value->>'payload'), value->>'state', unhex(value->>'error'),
    value->>'attempts', value->>'crashes', strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || (value->>'due_in') || ' seconds')
FROM json_each(?2)
WHERE true
ORDER BY key
ON CONFLICT DO NOTHING
