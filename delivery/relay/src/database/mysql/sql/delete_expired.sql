DELETE FROM outbox_retained WHERE expires_at <= utc_timestamp(6) ORDER BY expires_at, position LIMIT {limit}
