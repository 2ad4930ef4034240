INSERT INTO outbox_inbox (consumer, event_id) VALUES ($1, $2::uuid) ON CONFLICT DO NOTHING
