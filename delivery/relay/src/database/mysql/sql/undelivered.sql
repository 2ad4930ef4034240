SELECT id, seq, EXISTS (SELECT 1 FROM outbox_parked p WHERE p.seq = o.seq AND p.id = o.id AND p.reason IS NOT NULL)
FROM outbox o WHERE lower(id) IN ({ids})
