SELECT pg_advisory_xact_lock('outbox_applied'::regclass::oid::bigint)
