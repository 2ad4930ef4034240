SELECT id, seq, seq IN (SELECT seq FROM outbox_parked WHERE reason IS NOT NULL) FROM outbox WHERE lower(id) IN ({ids})
