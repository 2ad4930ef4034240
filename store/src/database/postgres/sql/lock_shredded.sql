UPDATE outbox_shredded SET subject = subject WHERE key_id = $1
