DELETE p FROM outbox_parked p LEFT JOIN outbox o FORCE INDEX (PRIMARY) ON o.seq = p.seq AND o.id = p.id WHERE o.seq IS NULL;
