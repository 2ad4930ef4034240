SELECT coalesce(
    (SELECT substr(CAST(payload AS text), instr(CAST(payload AS text), '{"sealed":"1.') + 13, 32) FROM outbox_events
     WHERE instr(CAST(payload AS text), '{"sealed":"1.') > 0 LIMIT 1), '')
