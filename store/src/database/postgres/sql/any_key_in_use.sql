SELECT coalesce(
    (SELECT substr(CAST(payload AS text), strpos(CAST(payload AS text), '{"sealed":"1.') + 13, 32) FROM outbox_events
     WHERE strpos(CAST(payload AS text), '{"sealed":"1.') > 0 LIMIT 1), '')
