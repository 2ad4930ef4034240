((CAST({partitions} AS unsigned) >> key_partition) & 1 AND seq NOT IN ({held}) AND {is_not_skipped}
 AND NOT (SELECT p.id FROM outbox_parked p WHERE p.seq = o.seq) <=> o.id)
