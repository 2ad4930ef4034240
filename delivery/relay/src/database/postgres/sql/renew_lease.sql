-- A live relay renews ten times in a lease.
DELETE FROM outbox_relays WHERE abs(extract(epoch FROM clock_timestamp() - renewed_at)) * 1000 > CASE
    WHEN name = {name} THEN least(lease_ms, greatest(lease_ms / 10 + 500, {silence_ms})) ELSE lease_ms END;

INSERT INTO outbox_relays (id, name, lease_ms, standby, trouble, destination, renewed_at, partitions)
SELECT '{id}', {name}, {lease_ms}, {standby}, {trouble}, {destination}, statement_timestamp(),
       ({wanted}) & ~CAST(coalesce(sum(partitions), 0) AS bigint)
FROM outbox_relays WHERE id <> '{id}'
ON CONFLICT (id) DO UPDATE
SET standby = excluded.standby, trouble = excluded.trouble, renewed_at = excluded.renewed_at,
    destination = excluded.destination, partitions = excluded.partitions;

SELECT id, partitions, standby, (SELECT max(version) FROM outbox_migrations),
       current_setting('synchronous_standby_names') <> '', name, destination, renewed_at
FROM outbox_relays ORDER BY id;
