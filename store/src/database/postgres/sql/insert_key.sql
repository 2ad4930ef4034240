INSERT INTO outbox_keys (subject, id, secret) VALUES ($1, $2, $3) ON CONFLICT (subject) DO NOTHING
