DELETE FROM outbox_inbox_parked WHERE consumer = ?1 AND event_id IN (SELECT value FROM json_each(?2))
