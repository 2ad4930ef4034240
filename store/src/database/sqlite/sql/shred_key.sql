UPDATE outbox_keys SET subject = NULL, secret = NULL WHERE subject = $1
