-- name: lock_leases (postgres)
-- A lease that a crash loses does no harm, and one that waits for a standby would run out.
SET LOCAL synchronous_commit = off;
SELECT WHERE pg_advisory_xact_lock('outbox_relays'::regclass::oid::bigint) IS NULL;

-- name: lock_leases (sqlite)
-- The transaction has the only write lock.

-- name: lock_leases (mysql)
UPDATE outbox_relays_lock SET single = single;
