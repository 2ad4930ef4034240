reason IS NOT NULL AND (SELECT lower(id) FROM outbox e WHERE e.seq = outbox_parked.seq) IN ({ids})
