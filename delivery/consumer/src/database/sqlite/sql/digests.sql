SELECT event_id, coalesce(CAST(digest AS text), '') FROM outbox_inbox
WHERE consumer = ?1 AND event_id IN (SELECT value FROM json_each(?2))
