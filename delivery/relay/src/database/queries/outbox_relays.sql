-- name: flush_log (mysql)
-- InnoDB writes its log in order, so this commit makes all earlier ones durable.
INSERT INTO outbox_relays (id, name, partitions, lease_ms, standby, renewed_at) VALUES ('{id}', '', 0, 0, true, utc_timestamp(6));
DELETE FROM outbox_relays WHERE id = '{id}'

-- name: give_up_lease
DELETE FROM outbox_relays WHERE id = '{id}';

-- name: live_relays (postgres)
SELECT name, partitions, extract(epoch FROM clock_timestamp() - renewed_at), trouble, {destination},
       standby AND lease_ms >= {at_rest} FROM outbox_relays
WHERE abs(extract(epoch FROM clock_timestamp() - renewed_at)) * 1000 <= lease_ms ORDER BY id

-- name: live_relays (sqlite)
SELECT name, partitions, (julianday() - julianday(renewed_at)) * 86400, trouble, {destination},
       standby AND lease_ms >= {at_rest} FROM outbox_relays
WHERE abs((julianday() - julianday(renewed_at)) * 86400) * 1000 <= lease_ms ORDER BY id

-- name: live_relays (mysql)
SELECT name, partitions, timestampdiff(MICROSECOND, renewed_at, utc_timestamp(6)) / 1e6, trouble, {destination},
       standby AND lease_ms >= {at_rest} FROM outbox_relays
WHERE abs(timestampdiff(MICROSECOND, renewed_at, utc_timestamp(6))) <= lease_ms * 1000 ORDER BY id

-- name: renew_lease (postgres)
-- A live relay renews ten times in a lease.
DELETE FROM outbox_relays WHERE abs(extract(epoch FROM clock_timestamp() - renewed_at)) * 1000 > CASE
    WHEN name = {name} THEN least(lease_ms, greatest(lease_ms / 10 + 500, {silence_ms})) ELSE lease_ms END;

INSERT INTO outbox_relays (id, name, lease_ms, standby, trouble, destination, renewed_at, partitions)
SELECT '{id}', {name}, {lease_ms}, {standby}, {trouble}, {destination}, statement_timestamp(),
       ({wanted}) & ~CAST(coalesce(sum(partitions), 0) AS bigint)
FROM outbox_relays WHERE id <> '{id}'
ON CONFLICT (id) DO UPDATE
SET standby = excluded.standby, trouble = excluded.trouble, renewed_at = excluded.renewed_at,
    destination = excluded.destination, partitions = excluded.partitions, lease_ms = excluded.lease_ms;

SELECT id, partitions, standby, (SELECT max(version) FROM outbox_migrations),
       current_setting('synchronous_standby_names') <> '', name, destination, renewed_at
FROM outbox_relays ORDER BY id;

-- name: renew_lease (sqlite)
-- A live relay renews ten times in a lease.
DELETE FROM outbox_relays WHERE abs((julianday() - julianday(renewed_at)) * 86400) * 1000 > CASE
    WHEN name = {name} THEN min(lease_ms, max(lease_ms / 10 + 500, {silence_ms})) ELSE lease_ms END;

INSERT INTO outbox_relays (id, name, lease_ms, standby, trouble, destination, renewed_at, partitions)
SELECT '{id}', {name}, {lease_ms}, {standby}, {trouble}, {destination}, strftime('%Y-%m-%dT%H:%M:%fZ'),
       ({wanted}) & ~CAST(coalesce(sum(partitions), 0) AS bigint)
FROM outbox_relays WHERE id <> '{id}'
ON CONFLICT (id) DO UPDATE
SET standby = excluded.standby, trouble = excluded.trouble, renewed_at = excluded.renewed_at,
    destination = excluded.destination, partitions = excluded.partitions, lease_ms = excluded.lease_ms;

SELECT id, partitions, standby, (SELECT max(version) FROM outbox_migrations), FALSE, name, destination, renewed_at
FROM outbox_relays ORDER BY id;

-- name: renew_lease (mysql)
-- A live relay renews ten times in a lease.
DELETE FROM outbox_relays WHERE abs(timestampdiff(MICROSECOND, renewed_at, utc_timestamp(6))) / 1000 > CASE
    WHEN name = {name} THEN least(lease_ms, greatest(lease_ms / 10 + 500, {silence_ms})) ELSE lease_ms END;

SELECT CAST(CAST({wanted} AS signed) & ~bit_or(partitions) AS signed) INTO @outbox_free FROM outbox_relays WHERE id <> '{id}';

REPLACE INTO outbox_relays (id, name, lease_ms, standby, trouble, destination, renewed_at, partitions)
VALUES ('{id}', {name}, {lease_ms}, {standby}, {trouble}, {destination}, utc_timestamp(6), @outbox_free);

SELECT id, partitions, standby, (SELECT max(version) FROM outbox_migrations), false, name, destination, renewed_at
FROM outbox_relays ORDER BY id;
