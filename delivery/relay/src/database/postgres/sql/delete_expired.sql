DELETE FROM outbox_retained WHERE position IN (
    SELECT position FROM outbox_retained WHERE expires_at <= statement_timestamp() ORDER BY expires_at LIMIT {limit})
