SELECT 1 FROM outbox_retained WHERE expires_at <= strftime('%Y-%m-%dT%H:%M:%fZ') ORDER BY expires_at LIMIT 1
