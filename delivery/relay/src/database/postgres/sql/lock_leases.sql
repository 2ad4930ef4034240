-- A lease that a crash loses does no harm, and one that waits for a standby would run out.
SET LOCAL synchronous_commit = off;
SELECT WHERE pg_advisory_xact_lock('outbox_relays'::regclass::oid::bigint) IS NULL;
