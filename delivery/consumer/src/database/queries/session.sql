-- name: begin (postgres)
-- At the isolation level that the application has chosen. A session that waits for a lock does not notice that its
-- client has given up, so the claim has a limit. The handler gets the session's own back.
BEGIN;
SELECT set_config('outbox.lock_timeout', current_setting('lock_timeout'), true), set_config('lock_timeout', '10s', true)

-- name: begin (sqlite)
BEGIN IMMEDIATE

-- name: begin (mysql)
-- Without autocommit, what a handler runs after a deadlock has rolled its claim back commits nothing.
SET @outbox_autocommit = @@autocommit, @outbox_wait_timeout = @@wait_timeout, @outbox_lock = 'outbox', autocommit = 0;
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
START TRANSACTION

-- name: begin_plain (mysql)
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
START TRANSACTION

-- name: check_mark (sqlite)
RELEASE outbox_claim;
SAVEPOINT outbox_claim

-- name: commit (postgres)
-- This fails in any transaction but the one that has claimed, where COMMIT would report success.
SELECT current_setting('outbox.has_claimed')::boolean;
COMMIT;

-- name: commit (mysql)
COMMIT AND NO CHAIN NO RELEASE;

-- name: find_session (mysql)
SET @outbox_session = coalesce(is_used_lock(?), 0)

-- name: has_session (mysql)
SELECT '' FROM DUAL WHERE is_used_lock(?) IS NOT NULL

-- name: mark (sqlite)
SAVEPOINT outbox_claim

-- name: mark (mysql)
-- The lock names this session. Its id would not do, since a server that restarts gives that to another.
SET wait_timeout = CAST(? AS unsigned), @outbox_lock = if(get_lock(?, 0), ?, 'outbox')

-- name: restore (mysql)
SET autocommit = @outbox_autocommit, wait_timeout = @outbox_wait_timeout, @outbox_lock = release_lock(@outbox_lock)

-- name: roll_back (mysql)
ROLLBACK AND NO CHAIN NO RELEASE;

-- name: terminate (postgres)
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE backend_xid::text = $1

-- name: terminate (mysql)
-- Not prepared, since MySQL then gives no answer.
KILL CONNECTION @outbox_session
