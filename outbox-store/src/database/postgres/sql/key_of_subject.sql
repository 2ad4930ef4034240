SELECT id, secret FROM outbox_keys WHERE subject = $1
