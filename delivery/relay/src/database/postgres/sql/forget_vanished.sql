DELETE FROM outbox_parked AS p WHERE reason IS NOT NULL AND NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = p.seq);
