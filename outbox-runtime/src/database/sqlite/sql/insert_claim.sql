INSERT INTO outbox_inbox (consumer, event_id) VALUES (?, ?) ON CONFLICT DO NOTHING
