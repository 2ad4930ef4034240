SELECT value FROM json_each(?2)
WHERE EXISTS (SELECT 1 FROM outbox_inbox_parked WHERE consumer = ?1 AND key_hash = value)
