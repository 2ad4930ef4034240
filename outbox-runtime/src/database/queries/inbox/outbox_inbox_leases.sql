-- name: give_up_lease (postgres)
DELETE FROM outbox_inbox_leases WHERE consumer = $1 AND holder = $2::uuid

-- name: give_up_lease (sqlite)
DELETE FROM outbox_inbox_leases WHERE consumer = ?1 AND holder = ?2

-- name: give_up_lease (mysql)
DELETE FROM outbox_inbox_leases WHERE consumer = ? AND holder = ?

-- name: has_lease (mysql)
SELECT '' FROM outbox_inbox_leases WHERE consumer = ? AND holder = ?

-- name: take_lease (postgres)
INSERT INTO outbox_inbox_leases AS lease (consumer, holder, expires_at)
VALUES ($1, $2::uuid, clock_timestamp() + $3::float8 * interval '1 second')
ON CONFLICT (consumer) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
WHERE lease.holder = excluded.holder OR lease.expires_at < clock_timestamp()

-- name: take_lease (sqlite)
INSERT INTO outbox_inbox_leases (consumer, holder, expires_at)
VALUES (?1, ?2, strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || ?3 || ' seconds'))
ON CONFLICT (consumer) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
WHERE holder = excluded.holder OR expires_at < strftime('%Y-%m-%dT%H:%M:%fZ')

-- name: take_lease (mysql)
INSERT INTO outbox_inbox_leases (consumer, holder, expires_at)
VALUES (?, ?, utc_timestamp(6) + INTERVAL CAST(? AS decimal(20, 3)) * 1000000 MICROSECOND)
ON DUPLICATE KEY UPDATE
    holder = if(holder = values(holder) OR expires_at < utc_timestamp(6), values(holder), holder),
    expires_at = if(holder = values(holder) OR expires_at < utc_timestamp(6), values(expires_at), expires_at)
