SELECT name, partitions, extract(epoch FROM clock_timestamp() - renewed_at), trouble FROM outbox_relays
WHERE abs(extract(epoch FROM clock_timestamp() - renewed_at)) * 1000 <= lease_ms ORDER BY id
