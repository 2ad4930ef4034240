DELETE FROM outbox_inbox WHERE consumer = ?1 AND event_id IN (
    SELECT event_id FROM outbox_inbox WHERE consumer = ?1 AND claimed_at <= ?2 ORDER BY claimed_at LIMIT CAST(?3 AS integer))
