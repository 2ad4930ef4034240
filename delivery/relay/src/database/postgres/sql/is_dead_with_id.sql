reason IS NOT NULL AND (SELECT id::text FROM outbox e WHERE e.seq = outbox_parked.seq) IN ({ids})
