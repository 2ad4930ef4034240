DELETE FROM outbox_retained WHERE position IN (
    SELECT position FROM outbox_retained WHERE expires_at <= strftime('%Y-%m-%dT%H:%M:%fZ') ORDER BY expires_at LIMIT {limit})
