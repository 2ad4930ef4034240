WITH claimed AS (
    -- In one order, so that two instances with the same events cannot deadlock.
    INSERT INTO outbox_inbox (consumer, event_id, digest)
    SELECT $1, key::uuid, value::bigint FROM json_each_text($2::json) ORDER BY 2
    ON CONFLICT DO NOTHING
    RETURNING event_id
)
SELECT pg_current_xact_id()::xid::text,
    (SELECT coalesce(string_agg(event_id::text, ','), '') FROM claimed),
    (SELECT coalesce(string_agg(hash, ','), '') FROM json_array_elements_text($3::json) AS hash,
        LATERAL (SELECT FROM outbox_inbox_parked WHERE consumer = $1 AND key_hash = hash ORDER BY seq LIMIT 1) AS first),
    set_config('idle_in_transaction_session_timeout', $4, true)
        || set_config('outbox.has_claimed', 'true', true)
        || set_config('lock_timeout', current_setting('outbox.lock_timeout'), true)
