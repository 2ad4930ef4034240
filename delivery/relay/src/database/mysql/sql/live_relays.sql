SELECT name, partitions, timestampdiff(MICROSECOND, renewed_at, utc_timestamp(6)) / 1e6, trouble FROM outbox_relays
WHERE abs(timestampdiff(MICROSECOND, renewed_at, utc_timestamp(6))) <= lease_ms * 1000 ORDER BY id
