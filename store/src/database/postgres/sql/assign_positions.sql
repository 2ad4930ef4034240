-- Gives committed events their positions. It is one script, so a frozen process cannot keep the lock.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
SELECT pg_advisory_xact_lock('outbox_events'::regclass::oid::bigint);
UPDATE outbox_events e SET position = next.position
FROM (
    SELECT place, (SELECT coalesce(max(position), 0) FROM outbox_events)
                  + row_number() OVER (ORDER BY recorded_at, stream_version) AS position
    FROM (SELECT ctid AS place, recorded_at, stream_version FROM outbox_events WHERE position IS NULL
          ORDER BY recorded_at, stream_version LIMIT 5000) AS unplaced
) AS next
WHERE e.ctid = next.place
