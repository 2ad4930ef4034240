-- name: begin (postgres)
BEGIN ISOLATION LEVEL READ COMMITTED

-- name: begin (sqlite)
BEGIN IMMEDIATE

-- name: begin (mysql)
START TRANSACTION

-- name: commit (postgres)
COMMIT

-- name: is_utf_16 (sqlite)
SELECT '' WHERE length(CAST('a' AS blob)) > 1

-- name: leave_schema (postgres)
SELECT set_config('search_path', current_setting('outbox.search_path'), true)

-- name: lock_migrations (postgres)
-- The key is "outbox" in ASCII.
SELECT pg_advisory_xact_lock(122550254464888)

-- name: outside_transaction (mysql)
-- The server refuses this inside a transaction, and commits nothing.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED

-- name: packet_limit (mysql)
SELECT CAST(@@max_allowed_packet AS char)

-- name: projection_statuses (postgres, sqlite)
-- A failed set-up shows under the projection's own name, unless that version has been set up since.
SELECT replace(name, ' (not set up)', ''), CAST(version AS text), CASE WHEN building THEN '1' ELSE '' END,
       CAST(lag AS text), coalesce(error, '')
FROM outbox_projection_status s
WHERE NOT EXISTS (SELECT 1 FROM outbox_projection_status r WHERE r.name || ' (not set up)' = s.name AND r.version = s.version)
ORDER BY 1, s.version

-- name: projection_statuses (mysql)
-- The event store does not run here.
SELECT '', '', '', '', '' FROM DUAL WHERE false

-- name: restore_lock_wait (mysql)
SET lock_wait_timeout = @outbox_lock_wait

-- name: roll_back (postgres)
ROLLBACK

-- name: shorten_lock_wait (mysql)
-- Writers queue behind a change that waits for a table.
SET @outbox_lock_wait = @@lock_wait_timeout, lock_wait_timeout = 5

-- name: time_ago (postgres)
SELECT (clock_timestamp() - $1::float8 * interval '1 second')::text

-- name: time_ago (sqlite)
SELECT strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-' || ? || ' seconds')

-- name: time_ago (mysql)
SELECT CAST(utc_timestamp(6) - INTERVAL CAST(? AS decimal(20, 3)) * 1000000 MICROSECOND AS char)

-- name: try_savepoint (mysql)
SAVEPOINT outbox_open; RELEASE SAVEPOINT outbox_open
