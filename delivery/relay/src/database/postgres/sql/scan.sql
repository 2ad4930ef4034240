-- The first three statements must run in this order: see cursor.rs.
SELECT last_value FROM outbox_position;

-- nextval keeps a lock on the sequence until its transaction ends, and also through PREPARE TRANSACTION.
-- A transaction's own id is the oldest that it holds; the others are its savepoints'.
SELECT string_agg(xid::text, ',') FROM (
    SELECT (array_agg(transactionid ORDER BY age(transactionid) DESC)
            FILTER (WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock'))[1] AS xid
    FROM pg_locks GROUP BY virtualtransaction
    HAVING bool_or(relation = 'outbox_position'::regclass AND mode = 'RowExclusiveLock'
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
) AS open_writers;

-- The row without a position has the epoch, the window's end and the snapshot, which must be those of this very
-- statement.
WITH span AS MATERIALIZED (
    SELECT count(*) AS events, min(seq) AS lowest, max(seq) AS highest,
           CASE WHEN count(*) = {window} THEN max(position) END AS edge
    FROM (SELECT position, seq FROM outbox_queue WHERE position > (SELECT {after}::bigint)
          ORDER BY position LIMIT {window}) AS first
)
SELECT NULL::bigint, (SELECT epoch # (tableoid::bigint << 32) FROM outbox_epoch), NULL::smallint, NULL::boolean,
       (SELECT edge FROM span), NULL::uuid, pg_current_snapshot()::text, NULL::text, NULL::text, NULL::integer, NULL::json,
       NULL::timestamptz, NULL::jsonb
UNION ALL
SELECT q.position, q.seq, q.partition, o.held_back, q.before + q.size, {EVENT_COLUMNS}
FROM (
    SELECT position, seq, partition, size,
           sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size AS before
    FROM outbox_queue
    -- As a subquery the bound is hidden from the planner, which would walk the index's dead end to judge it.
    WHERE position > (SELECT {after}::bigint) AND (({partitions})::bigint >> partition) & 1 = 1
      AND position <= coalesce((SELECT edge FROM span), 9223372036854775807)
      AND position <> ALL ('{{{held}}}')
      AND {is_not_skipped}
    ORDER BY position LIMIT {events}
) AS q
LEFT JOIN LATERAL (
    SELECT o.*, (SELECT EXISTS (SELECT FROM outbox_parked WHERE blocks_key))
                AND EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < q.position
                            AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid) AS held_back
    FROM outbox o WHERE o.seq = q.seq OFFSET 0
) AS o ON true
WHERE q.before < {bytes};

-- A writer with synchronous_commit = off shows its events before they are durable. This lock gives the scan something to
-- commit, and that flushes the WAL.
SET LOCAL synchronous_commit = local;
SELECT FROM (SELECT FROM outbox_epoch WHERE pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn() FOR KEY SHARE) AS locked
OFFSET 1
