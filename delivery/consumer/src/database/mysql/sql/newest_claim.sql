SELECT CAST(event_id AS char) FROM outbox_inbox WHERE consumer = ? ORDER BY claimed_at DESC LIMIT 1
