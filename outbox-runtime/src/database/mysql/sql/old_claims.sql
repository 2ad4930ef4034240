SELECT CAST(event_id AS char) FROM outbox_inbox
WHERE consumer = CAST(? AS binary) AND claimed_at <= ? ORDER BY claimed_at LIMIT ?
