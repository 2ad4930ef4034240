INSERT INTO outbox_inbox_leases AS lease (consumer, holder, expires_at)
VALUES ($1, $2::uuid, clock_timestamp() + $3::float8 * interval '1 second')
ON CONFLICT (consumer) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
WHERE lease.holder = excluded.holder OR lease.expires_at < clock_timestamp()
