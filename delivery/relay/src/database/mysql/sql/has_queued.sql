SELECT 1 FROM outbox o WHERE NOT (SELECT p.id FROM outbox_parked p WHERE p.seq = o.seq) <=> o.id LIMIT 1
