SELECT 1 FROM outbox_parked p WHERE reason IS NOT NULL AND NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = p.seq) LIMIT 1
