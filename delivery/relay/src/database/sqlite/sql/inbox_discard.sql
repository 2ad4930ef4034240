INSERT INTO outbox_inbox (consumer, event_id) SELECT consumer, event_id FROM outbox_inbox_parked WHERE {selected}
ON CONFLICT (consumer, event_id) DO UPDATE SET claimed_at = excluded.claimed_at;

INSERT INTO outbox_inbox_discarded (consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload,
    error, reason)
SELECT consumer, event_id, aggregatetype, aggregateid, type, version, headers, payload, error, {reason}
FROM outbox_inbox_parked WHERE {selected} ORDER BY seq;

DELETE FROM outbox_inbox_parked WHERE {selected};
SELECT changes()
