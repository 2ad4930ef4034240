SELECT 1 FROM outbox_retained WHERE expires_at <= statement_timestamp() ORDER BY expires_at LIMIT 1
