SELECT id, CASE WHEN key_id IS NULL THEN coalesce(secret, '') ELSE '' END FROM outbox_keys LEFT JOIN outbox_shredded ON key_id = id
WHERE outbox_keys.subject = $1
