SELECT 1 FROM outbox_retained WHERE expires_at <= utc_timestamp(6) LIMIT 1
