-- name: dequeue_parked (postgres)
DELETE FROM outbox_queue q
WHERE position IN ({positions}) AND EXISTS (SELECT FROM outbox_parked p WHERE p.seq = q.seq OFFSET 0);

-- name: has_queued (postgres)
SELECT 1 FROM outbox_queue LIMIT 1

-- name: has_queued (sqlite)
SELECT 1 FROM outbox WHERE seq NOT IN (SELECT seq FROM outbox_parked) LIMIT 1

-- name: has_queued (mysql)
SELECT 1 FROM outbox o WHERE NOT (SELECT p.id FROM outbox_parked p WHERE p.seq = o.seq) <=> o.id LIMIT 1

-- name: is_not_skipped (postgres)
position <= coalesce((SELECT edge FROM span), 9223372036854775807) AND
-- To walk a range of events takes a quarter of the time that looking each one up does, and often none is wanted.
(SELECT highest - lowest > 10 * events
        OR EXISTS (SELECT FROM outbox o WHERE o.seq BETWEEN lowest AND highest AND NOT {is_skipped})
 FROM span)
AND (SELECT {is_skipped} FROM outbox o WHERE o.seq = outbox_queue.seq) IS NOT TRUE

-- name: is_not_skipped (sqlite)
aggregatetype || '/' || aggregateid NOT IN ({names}) AND aggregatetype NOT IN ({names})

-- name: is_not_skipped (mysql)
left(sha2(aggregatetype, 256), 32) NOT IN ({hashes})
AND left(sha2(concat(aggregatetype, '/', aggregateid), 256), 32) NOT IN ({hashes})

-- name: is_skipped (postgres)
(convert_to(o.aggregatetype || '/' || o.aggregateid, 'UTF8') = ANY (ARRAY[{names}])
 OR convert_to(o.aggregatetype, 'UTF8') = ANY (ARRAY[{names}]))

-- name: lock_parked (postgres, mysql)
-- Waits for other changes to what is parked.
UPDATE outbox_epoch SET epoch = epoch;

-- name: lock_parked (sqlite)
-- The transaction has the only write lock.

-- name: next_events (postgres)
SELECT id, extract(epoch FROM clock_timestamp() - enqueued_at), type, aggregatetype, aggregateid FROM (
    SELECT id, enqueued_at, type, aggregatetype, aggregateid, position,
           row_number() OVER (PARTITION BY aggregatetype, aggregateid ORDER BY position) AS place
    FROM (SELECT position, seq FROM outbox_queue q
          WHERE (SELECT 1 FROM outbox_parked p WHERE p.seq = q.seq) IS NULL ORDER BY position LIMIT 10000) AS front
    JOIN outbox USING (seq)
) AS placed
WHERE place = 1 ORDER BY position LIMIT 10

-- name: next_events (sqlite)
SELECT id, (julianday() - julianday(enqueued_at)) * 86400, type, aggregatetype, aggregateid FROM (
    SELECT id, enqueued_at, type, aggregatetype, aggregateid, position,
           row_number() OVER (PARTITION BY aggregatetype, aggregateid ORDER BY position) AS place
    FROM (SELECT seq AS position, seq FROM outbox q
          WHERE (SELECT 1 FROM outbox_parked p WHERE p.seq = q.seq) IS NULL ORDER BY position LIMIT 10000) AS front
    JOIN outbox USING (seq)
) AS placed
WHERE place = 1 ORDER BY position LIMIT 10

-- name: next_events (mysql)
SELECT id, timestampdiff(MICROSECOND, enqueued_at, utc_timestamp(6)) / 1e6, type, aggregatetype, aggregateid
FROM (
    SELECT min(seq) AS seq FROM (
        SELECT seq, sha2(concat(aggregatetype, '/', aggregateid), 256) AS lane FROM outbox o
        WHERE NOT (SELECT p.id FROM outbox_parked p WHERE p.seq = o.seq) <=> o.id ORDER BY seq LIMIT 10000
    ) AS front GROUP BY lane ORDER BY 1 LIMIT 10
) AS heads
JOIN outbox USING (seq) ORDER BY seq

-- name: page_any (postgres)
WITH span AS MATERIALIZED (
    SELECT count(*) AS events, min(seq) AS lowest, max(seq) AS highest,
           CASE WHEN count(*) = {window} THEN max(position) END AS edge
    FROM (SELECT position, seq FROM outbox_queue WHERE position > (SELECT {after}::bigint)
          ORDER BY position LIMIT {window}) AS first
)
{page_summary}
UNION ALL
SELECT q.position, q.seq, q.partition, o.held_back, q.before + q.size, {EVENT_COLUMNS}
FROM ({page_queue}) AS q
LEFT JOIN LATERAL (
    SELECT o.*, (SELECT EXISTS (SELECT FROM outbox_parked WHERE blocks_key))
                AND EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < q.position
                            AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid) AS held_back
    FROM outbox o WHERE o.seq = q.seq OFFSET 0
) AS o ON true
WHERE q.before < {bytes}

-- name: page_plain (postgres)
-- For when nothing is parked or skipped. It takes half the time to plan, which is most of what a small page costs.
{page_summary}
UNION ALL
SELECT position, seq, partition, NULL, before + size, {EVENT_COLUMNS}
FROM ({page_queue}) AS q
-- With a plain join, statistics that say "empty" would have the whole table read for each row.
LEFT JOIN LATERAL (SELECT {EVENT_COLUMNS} FROM outbox WHERE seq = q.seq OFFSET 0) AS o ON true
WHERE before < {bytes}

-- name: page_queue (postgres)
SELECT position, seq, partition, size, sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size AS before
FROM outbox_queue
-- As a subquery the bound is hidden from the planner, which would walk the index's dead end to judge it.
WHERE position > (SELECT {after}::bigint) AND (({partitions})::bigint >> partition) & 1 = 1
  AND position <> ALL ('{{held}}') AND {is_not_skipped}
ORDER BY position LIMIT {events}

-- name: page_summary (postgres)
SELECT NULL::bigint, (SELECT epoch # (tableoid::bigint << 32) FROM outbox_epoch), NULL::smallint,
       EXISTS (SELECT FROM outbox_parked WHERE blocks_key), {edge}::bigint, NULL::uuid, pg_current_snapshot()::text,
       NULL::text, NULL::text, NULL::integer, NULL::json, NULL::timestamptz, NULL::jsonb

-- name: scan (postgres)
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

-- Its row without a position has the epoch, whether a key is parked, the window's end and the snapshot, which must be
-- those of this very statement.
{page};

-- A writer with synchronous_commit = off shows its events before they are durable. This lock gives the scan something to
-- commit, and that flushes the WAL.
SET LOCAL synchronous_commit = local;
SELECT FROM (SELECT FROM outbox_epoch WHERE pg_current_wal_flush_lsn() < pg_current_wal_insert_lsn() FOR KEY SHARE) AS locked
OFFSET 1

-- name: scan (sqlite)
SELECT *, {edge} FROM ({watermark});

SELECT seq, seq, 0,
       EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < o.seq
               AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid),
       before + size, {columns}
FROM (
    SELECT seq, size, sum(size) OVER (ORDER BY seq) - size AS before FROM (
        SELECT seq, length(CAST(payload AS blob)) + length(CAST(headers AS blob)) AS size FROM outbox
        WHERE seq > {after} AND seq <= coalesce({edge}, 9223372036854775807) AND {is_mine} AND {is_not_skipped}
          AND seq NOT IN ({held}) AND seq NOT IN (SELECT seq FROM outbox_parked)
        ORDER BY seq LIMIT {events}))
CROSS JOIN outbox o USING (seq) WHERE before < {bytes}

-- name: scan (mysql)
SELECT epoch, EXISTS (SELECT 1 FROM outbox WHERE {is_witness}),
       (SELECT concat(seq, ' ', crc32(id)) FROM outbox ORDER BY seq LIMIT 1),
       (SELECT concat(seq, ' ', crc32(id)) FROM outbox ORDER BY seq DESC LIMIT 1),
       (SELECT concat(seq, ' ', crc32(id)) FROM outbox WHERE seq <= {middle} ORDER BY seq DESC LIMIT 1),
       EXISTS (SELECT 1 FROM outbox WHERE {is_reused}), @@log_bin, @@innodb_flush_log_at_trx_commit = 0
FROM outbox_epoch;

-- Above the cursor, a row that is not wanted comes without its event. In a gap it does not come.
SELECT q.seq, q.seq, q.key_partition,
       if(EXISTS (SELECT 1 FROM outbox_parked WHERE blocks_key = true), {is_held_back}, false),
       q.earlier + q.size, {columns}
FROM (
    SELECT seq, key_partition, size, sum(size) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) - size AS earlier FROM (
        SELECT seq, key_partition, if({is_wanted}, length(payload) + length(headers), 0) AS size
        FROM outbox o FORCE INDEX (PRIMARY)
        WHERE {is_unread} ORDER BY seq LIMIT {events}
    ) AS measured
) AS q
LEFT JOIN outbox o FORCE INDEX (PRIMARY) ON q.size > 0 AND o.seq = q.seq
WHERE q.earlier < {bytes}

-- name: set_aside (postgres)
-- Gives 1 and locks what is parked, or gives 0 at once.
SELECT set_config('outbox.locked', count(*)::text, true) FROM (SELECT FROM outbox_epoch FOR NO KEY UPDATE SKIP LOCKED) AS e;

INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid)
SELECT o.seq, q.position, o.aggregatetype, o.aggregateid
-- The limit fixes the order of the join.
FROM (SELECT position, seq FROM outbox_queue WHERE position IN ({positions}) LIMIT 2147483647) AS q CROSS JOIN outbox o
WHERE current_setting('outbox.locked') = '1' AND o.seq = q.seq
  AND EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < q.position
              AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid)
ON CONFLICT DO NOTHING;

-- name: set_aside (sqlite)
INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid)
SELECT seq, seq, aggregatetype, aggregateid FROM outbox o
WHERE seq IN ({positions})
  AND EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < o.seq
              AND b.aggregatetype = o.aggregatetype AND b.aggregateid = o.aggregateid)
ON CONFLICT DO NOTHING;

-- name: set_aside (mysql)
-- Gives 1 and locks what is parked, or gives 0 at once.
SELECT count(*) INTO @outbox_locked FROM outbox_epoch FOR UPDATE SKIP LOCKED;

REPLACE INTO outbox_parked (seq, id, position, aggregatetype, aggregateid)
SELECT o.seq, o.id, o.seq, o.aggregatetype, o.aggregateid
FROM outbox o FORCE INDEX (PRIMARY) LEFT JOIN outbox_parked p ON p.seq = o.seq AND p.id = o.id
WHERE @outbox_locked = 1 AND o.seq IN ({positions}) AND p.seq IS NULL AND {is_held_back};

SELECT @outbox_locked

-- name: stamp (postgres)
SELECT outbox_repair_sequences();

INSERT INTO outbox_queue (position, seq, partition, size)
SELECT nextval('outbox_position'), * FROM (
    SELECT seq, outbox_partition(aggregatetype, aggregateid), octet_length(payload::text) + octet_length(headers::text)
    FROM outbox o WHERE NOT EXISTS (SELECT FROM outbox_queue q WHERE q.seq = o.seq)
                    AND NOT EXISTS (SELECT FROM outbox_parked p WHERE p.seq = o.seq)
    ORDER BY seq
) AS unstamped;

-- name: watermark (postgres)
-- Tables that are made again, or restored, have another oid.
SELECT last_value, (SELECT epoch # (tableoid::bigint << 32) FROM outbox_epoch) FROM outbox_position

-- name: watermark (sqlite)
SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'outbox'), 0), epoch FROM outbox_epoch

-- name: watermark (mysql)
SELECT coalesce((SELECT max(seq) FROM outbox), 0), epoch FROM outbox_epoch
