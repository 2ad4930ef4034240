WITH renewed AS (
    -- The claims come first, as they do for a duplicate that arrives meanwhile.
    INSERT INTO outbox_inbox (consumer, event_id)
    SELECT $1, id::uuid FROM json_array_elements_text($2::json) AS id ORDER BY 2
    ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at
    RETURNING event_id
), deleted AS (
    DELETE FROM outbox_inbox_parked WHERE consumer = $1 AND event_id = ANY (ARRAY(SELECT event_id FROM renewed))
    RETURNING 1
)
SELECT pg_current_xact_id()::xid::text, (SELECT count(*)::text FROM deleted),
    set_config('idle_in_transaction_session_timeout', $3, true)
        || set_config('outbox.has_claimed', 'true', true)
        || set_config('lock_timeout', current_setting('outbox.lock_timeout'), true)
