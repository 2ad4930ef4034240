INSERT INTO outbox_inbox (consumer, event_id) SELECT ?1, value FROM json_each(?2) WHERE true
ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at
