SELECT 'claimed', event_id, NULL, NULL, NULL, NULL, {claimed_at}, NULL, consumer, 0
FROM outbox_inbox c WHERE lower(event_id) IN ({ids})
    AND NOT EXISTS (SELECT 1 FROM outbox_inbox_parked p WHERE p.consumer = c.consumer AND p.event_id = c.event_id)
    AND NOT EXISTS (SELECT 1 FROM outbox_inbox_discarded d WHERE d.consumer = c.consumer AND d.event_id = c.event_id)
ORDER BY claimed_at
