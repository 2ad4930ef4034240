SELECT name, partitions, (julianday() - julianday(renewed_at)) * 86400, trouble FROM outbox_relays
WHERE abs((julianday() - julianday(renewed_at)) * 86400) * 1000 <= lease_ms ORDER BY id
