-- A live relay renews ten times in a lease.
DELETE FROM outbox_relays WHERE abs(timestampdiff(MICROSECOND, renewed_at, utc_timestamp(6))) / 1000 > CASE
    WHEN name = {name} THEN least(lease_ms, greatest(lease_ms / 10 + 500, {silence_ms})) ELSE lease_ms END;

SELECT CAST(CAST({wanted} AS signed) & ~bit_or(partitions) AS signed) INTO @outbox_free FROM outbox_relays WHERE id <> '{id}';

REPLACE INTO outbox_relays (id, name, lease_ms, standby, trouble, destination, renewed_at, partitions)
VALUES ('{id}', {name}, {lease_ms}, {standby}, {trouble}, {destination}, utc_timestamp(6), @outbox_free);

SELECT id, partitions, standby, (SELECT max(version) FROM outbox_migrations), false, name, destination, renewed_at
FROM outbox_relays ORDER BY id;
