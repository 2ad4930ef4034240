WITH renewed AS (
    -- A handler locks the claims first too, and in this order. A claim that has been pruned is made again.
    INSERT INTO outbox_inbox (consumer, event_id)
    SELECT consumer, event_id FROM outbox_inbox_parked WHERE {selected} ORDER BY event_id
    ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at
    RETURNING event_id
), deleted AS (
    -- This passes over a row that a handler has finished meanwhile, so only what it deletes is copied.
    DELETE FROM outbox_inbox_parked WHERE {selected} AND event_id = ANY (ARRAY(SELECT event_id FROM renewed))
    RETURNING *
), copied AS (
    INSERT INTO outbox_inbox_discarded (consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload,
        error, reason)
    SELECT consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload, error, {reason}
    FROM deleted
    RETURNING 1
)
SELECT count(*) FROM copied
