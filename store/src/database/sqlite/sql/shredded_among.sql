SELECT key_id FROM outbox_shredded WHERE key_id IN (SELECT value FROM json_each($1))
