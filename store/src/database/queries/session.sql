-- name: begin (postgres)
BEGIN ISOLATION LEVEL READ COMMITTED

-- name: begin (sqlite)
BEGIN IMMEDIATE

-- name: limit_idle_time (postgres)
SET LOCAL idle_in_transaction_session_timeout = '30s'

-- name: lock_all_applied (postgres)
SELECT pg_advisory_xact_lock('outbox_applied'::regclass::oid::bigint)

-- name: wipe_freed_space (sqlite)
PRAGMA secure_delete = ON
