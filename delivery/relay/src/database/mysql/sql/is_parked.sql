outbox_parked dead STRAIGHT_JOIN outbox o FORCE INDEX (PRIMARY) ON o.seq = dead.seq
WHERE o.id = dead.id AND dead.reason IS NOT NULL
