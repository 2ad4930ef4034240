-- The key is "outbox" in ASCII.
SELECT pg_advisory_xact_lock(122550254464888)
