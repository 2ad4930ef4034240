INSERT INTO outbox_inbox (consumer, event_id, digest) SELECT ?1, key, value FROM json_each(?2) WHERE true
ON CONFLICT DO NOTHING
RETURNING event_id
