SELECT CAST(event_id AS text) FROM outbox_inbox WHERE consumer = ?1 ORDER BY claimed_at DESC LIMIT 1
