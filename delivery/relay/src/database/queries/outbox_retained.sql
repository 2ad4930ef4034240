-- name: count_retained
SELECT count(*) FROM outbox_retained WHERE {condition}

-- name: delete_expired (postgres)
DELETE FROM outbox_retained WHERE position IN (
    SELECT position FROM outbox_retained WHERE expires_at <= statement_timestamp() ORDER BY expires_at LIMIT {limit})

-- name: delete_expired (sqlite)
DELETE FROM outbox_retained WHERE position IN (
    SELECT position FROM outbox_retained WHERE expires_at <= strftime('%Y-%m-%dT%H:%M:%fZ') ORDER BY expires_at LIMIT {limit})

-- name: delete_expired (mysql)
DELETE FROM outbox_retained WHERE expires_at <= utc_timestamp(6) ORDER BY expires_at, position LIMIT {limit}

-- name: has_expired (postgres)
SELECT 1 FROM outbox_retained WHERE expires_at <= statement_timestamp() ORDER BY expires_at LIMIT 1

-- name: has_expired (sqlite)
SELECT 1 FROM outbox_retained WHERE expires_at <= strftime('%Y-%m-%dT%H:%M:%fZ') ORDER BY expires_at LIMIT 1

-- name: has_expired (mysql)
SELECT 1 FROM outbox_retained WHERE expires_at <= utc_timestamp(6) LIMIT 1

-- name: last_retained
SELECT coalesce(max(position), 0) FROM outbox_retained

-- name: retain (postgres)
INSERT INTO outbox_retained (position, expires_at, {EVENT_COLUMNS})
SELECT d.column1, statement_timestamp() + interval '{seconds} seconds', {EVENT_COLUMNS}
FROM (VALUES {positions_and_seqs}) AS d CROSS JOIN outbox o WHERE o.seq = d.column2
ON CONFLICT DO NOTHING;

-- name: retain (sqlite)
INSERT INTO outbox_retained (position, expires_at, {EVENT_COLUMNS})
SELECT d.column1, strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+{seconds} seconds'), {EVENT_COLUMNS}
FROM (VALUES {positions_and_seqs}) AS d CROSS JOIN outbox o WHERE o.seq = d.column2
ON CONFLICT DO NOTHING;

-- name: retain (mysql)
INSERT INTO outbox_retained (expires_at, {EVENT_COLUMNS})
SELECT utc_timestamp(6) + INTERVAL {microseconds} MICROSECOND, {EVENT_COLUMNS}
FROM {selected} ORDER BY o.seq FOR UPDATE;
