-- The three statements must run in this order: see cursor.rs.
SELECT last_value FROM outbox_position;

-- nextval keeps a lock on the sequence until its transaction ends, and also through PREPARE TRANSACTION.
-- A transaction's own id is the oldest that it holds; the others are its savepoints'.
SELECT string_agg(xid::text, ',') FROM (
    SELECT (array_agg(transactionid ORDER BY age(transactionid) DESC)
            FILTER (WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock'))[1] AS xid
    FROM pg_locks GROUP BY virtualtransaction
    HAVING bool_or(relation = 'outbox_position'::regclass AND mode = 'RowExclusiveLock'
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
) AS stampers;

SELECT NULL::bigint, (SELECT epoch FROM outbox_epoch), NULL::smallint, NULL::boolean, NULL::uuid,
       pg_current_snapshot()::text, NULL::text, NULL::text, NULL::integer, NULL::timestamptz, NULL::jsonb, NULL::json,
       NULL::bigint
UNION ALL
SELECT q.position, q.seq, q.partition, o.held_back, o.id,
       o.aggregatetype, o.aggregateid, o.type, o.version, o.occurred_at, o.headers, o.payload,
       q.before + q.size
FROM (
    SELECT position, seq, partition, size,
           sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size AS before
    FROM outbox_queue
    -- As a subquery the bound is hidden from the planner, which would walk the index's dead end to judge it.
    WHERE position > (SELECT {after}::bigint) AND (({partitions})::bigint >> partition) & 1 = 1
      AND position <> ALL ('{{{held}}}')
    ORDER BY position LIMIT {limit}
) AS q
LEFT JOIN LATERAL (
    SELECT o.*, (SELECT EXISTS (SELECT FROM outbox_parked WHERE blocks_key)) AND {held_back} AS held_back
    FROM outbox o WHERE o.seq = q.seq OFFSET 0
) AS o ON true
WHERE q.before < {bytes}
