SELECT id, CASE WHEN key_id IS NULL THEN coalesce(secret, '') ELSE '' END FROM outbox_keys LEFT JOIN outbox_shredded ON key_id = id
WHERE id IN (SELECT value FROM json_each($1))
