SELECT id, coalesce(secret, '') FROM outbox_keys WHERE id IN (SELECT value FROM json_each($1))
