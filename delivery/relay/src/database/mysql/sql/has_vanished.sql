SELECT 1 FROM outbox_parked p WHERE reason IS NOT NULL AND NOT (SELECT o.id FROM outbox o WHERE o.seq = p.seq) <=> p.id LIMIT 1
