-- name: backlog (postgres)
SELECT count(*), (SELECT count(*) FROM outbox_parked WHERE reason IS NOT NULL),
       coalesce(extract(epoch FROM clock_timestamp() - min(enqueued_at)), 0)
FROM outbox

-- name: backlog (sqlite)
SELECT count(*), (SELECT count(*) FROM outbox_parked WHERE reason IS NOT NULL),
       coalesce((julianday() - julianday(min(enqueued_at))) * 86400, 0)
FROM outbox

-- name: backlog (mysql)
SELECT count(*), (SELECT count(*) FROM outbox_parked WHERE reason IS NOT NULL),
       coalesce(timestampdiff(MICROSECOND, min(enqueued_at), utc_timestamp(6)) / 1e6, 0)
FROM outbox

-- name: count_dead
SELECT count(*) FROM outbox_parked WHERE {selected};

-- name: dead (postgres)
SELECT o.id, o.aggregatetype, o.aggregateid, o.type, o.version, p.reason, p.parked_at,
       CASE WHEN p.blocks_key THEN coalesce(w.events, 0) ELSE 0 END
FROM (SELECT * FROM outbox_parked WHERE {selected} ORDER BY position LIMIT {limit}) AS p
JOIN outbox o ON o.seq = p.seq
LEFT JOIN (SELECT aggregatetype, aggregateid, count(*) AS events FROM outbox_parked WHERE reason IS NULL GROUP BY 1, 2) AS w
    ON w.aggregatetype = p.aggregatetype AND w.aggregateid = p.aggregateid
ORDER BY p.position

-- name: dead (sqlite)
SELECT o.id, o.aggregatetype, o.aggregateid, o.type, o.version, p.reason, {parked_at},
       CASE WHEN p.blocks_key THEN coalesce(w.events, 0) ELSE 0 END
FROM (SELECT * FROM outbox_parked WHERE {selected} ORDER BY position LIMIT {limit}) AS p
JOIN outbox o ON o.seq = p.seq
LEFT JOIN (SELECT aggregatetype, aggregateid, count(*) AS events FROM outbox_parked WHERE reason IS NULL GROUP BY 1, 2) AS w
    ON w.aggregatetype = p.aggregatetype AND w.aggregateid = p.aggregateid
ORDER BY p.position

-- name: dead (mysql)
SELECT o.id, o.aggregatetype, o.aggregateid, o.type, o.version, p.reason, {parked_at},
       CASE WHEN p.blocks_key THEN coalesce(w.events, 0) ELSE 0 END
FROM (SELECT * FROM outbox_parked WHERE {selected} ORDER BY position LIMIT {limit}) AS p
JOIN outbox o ON o.seq = p.seq AND o.id = p.id
LEFT JOIN (SELECT aggregatetype, aggregateid, count(*) AS events FROM outbox_parked WHERE reason IS NULL GROUP BY 1, 2) AS w
    ON w.aggregatetype = p.aggregatetype AND w.aggregateid = p.aggregateid
ORDER BY p.position

-- name: forget_vanished (postgres, sqlite)
DELETE FROM outbox_parked AS p WHERE reason IS NOT NULL AND NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = p.seq);

-- name: forget_vanished (mysql)
DELETE p FROM outbox_parked p LEFT JOIN outbox o FORCE INDEX (PRIMARY) ON o.seq = p.seq AND o.id = p.id WHERE o.seq IS NULL;

-- name: has_vanished (postgres, sqlite)
SELECT 1 FROM outbox_parked p WHERE reason IS NOT NULL AND NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = p.seq) LIMIT 1

-- name: has_vanished (mysql)
SELECT 1 FROM outbox_parked p WHERE reason IS NOT NULL AND NOT (SELECT o.id FROM outbox o WHERE o.seq = p.seq) <=> p.id LIMIT 1

-- name: is_among (postgres)
seq IN ({seqs}) AND id::text IN ({ids})

-- name: is_among (sqlite)
seq IN ({seqs}) AND lower(id) IN ({ids})

-- name: is_among (mysql)
outbox o FORCE INDEX (PRIMARY) WHERE o.seq IN ({seqs}) AND lower(o.id) IN ({ids})

-- name: is_dead
reason IS NOT NULL

-- name: is_dead_with_id (postgres)
reason IS NOT NULL AND (SELECT id::text FROM outbox e WHERE e.seq = outbox_parked.seq) IN ({ids})

-- name: is_dead_with_id (sqlite)
reason IS NOT NULL AND (SELECT lower(id) FROM outbox e WHERE e.seq = outbox_parked.seq) IN ({ids})

-- name: is_dead_with_id (mysql)
reason IS NOT NULL AND lower(id) IN ({ids})

-- name: is_held_back (mysql)
EXISTS (SELECT 1 FROM outbox_parked b FORCE INDEX (outbox_parked_blockers)
        WHERE b.blocks_key = true AND b.position < o.seq
          AND b.aggregatetype = CAST(o.aggregatetype AS binary) AND b.aggregateid = CAST(o.aggregateid AS binary))

-- name: is_parked (postgres, sqlite)
seq IN (SELECT seq FROM outbox_parked WHERE reason IS NOT NULL)

-- name: is_parked (mysql)
outbox_parked dead STRAIGHT_JOIN outbox o FORCE INDEX (PRIMARY) ON o.seq = dead.seq
WHERE o.id = dead.id AND dead.reason IS NOT NULL

-- name: is_wanted (mysql)
((CAST({partitions} AS unsigned) >> key_partition) & 1 AND seq NOT IN ({held}) AND {is_not_skipped}
 AND NOT (SELECT p.id FROM outbox_parked p WHERE p.seq = o.seq) <=> o.id)

-- name: park (postgres)
INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT r.seq, r.position, o.aggregatetype, o.aggregateid, {blocks_key}, convert_from(decode(r.reason, 'hex'), 'UTF8')
FROM unnest('{{positions}}'::bigint[], '{{seqs}}'::bigint[], '{{ids}}'::uuid[], '{{reasons}}'::text[])
     AS r (position, seq, id, reason)
CROSS JOIN LATERAL (SELECT aggregatetype, aggregateid FROM outbox WHERE seq = r.seq AND id = r.id OFFSET 0) AS o
ON CONFLICT DO NOTHING;

-- name: park (sqlite)
INSERT INTO outbox_parked (seq, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT seq, seq, aggregatetype, aggregateid, {blocks_key}, r.column3 FROM (VALUES {events}) AS r CROSS JOIN outbox
WHERE seq = r.column1 AND replace(lower(id), '-', '') = replace(r.column2, '-', '')
ON CONFLICT DO NOTHING;

-- name: park (mysql)
-- What it replaces is left from an event that had the same number.
REPLACE INTO outbox_parked (seq, id, position, aggregatetype, aggregateid, blocks_key, reason)
SELECT o.seq, o.id, o.seq, o.aggregatetype, o.aggregateid, {blocks_key}, {reason}
FROM outbox o FORCE INDEX (PRIMARY) LEFT JOIN outbox_parked p ON p.seq = o.seq AND p.id = o.id
WHERE o.seq IN ({seqs}) AND lower(o.id) IN ({ids}) AND p.seq IS NULL;

-- name: parked_keys (sqlite, mysql)
SELECT aggregatetype, aggregateid FROM outbox_parked WHERE blocks_key LIMIT {limit};
SELECT epoch FROM outbox_epoch;

-- name: parked_keys (postgres)
SELECT aggregatetype, aggregateid FROM outbox_parked WHERE blocks_key LIMIT {limit};
SELECT epoch # (tableoid::bigint << 32) FROM outbox_epoch;

-- name: release (postgres)
-- Queues the events that nothing holds back any more, and sends every relay's cursor back for them.
WITH freed AS (
    DELETE FROM outbox_parked w WHERE w.reason IS NULL
    AND NOT EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < w.position
                    AND b.aggregatetype = w.aggregatetype AND b.aggregateid = w.aggregateid)
    RETURNING position, seq)
INSERT INTO outbox_queue (position, seq, partition, size)
SELECT position, seq, outbox_partition(aggregatetype, aggregateid),
       octet_length(payload::text) + octet_length(headers::text)
FROM freed JOIN outbox USING (seq) ON CONFLICT DO NOTHING;

UPDATE outbox_epoch SET epoch = epoch + 1;

-- name: release (sqlite)
-- Lets go of the events that nothing holds back any more, and sends every relay's cursor back for them.
DELETE FROM outbox_parked AS w WHERE w.reason IS NULL
AND NOT EXISTS (SELECT 1 FROM outbox_parked b WHERE b.blocks_key AND b.position < w.position
                AND b.aggregatetype = w.aggregatetype AND b.aggregateid = w.aggregateid);

UPDATE outbox_epoch SET epoch = epoch + 1;

-- name: release (mysql)
-- Lets go of the events that nothing holds back any more, and sends every relay's cursor back for them.
DELETE w FROM outbox_parked w
LEFT JOIN outbox_parked b ON b.blocks_key = true AND b.aggregatetype = w.aggregatetype AND b.aggregateid = w.aggregateid
                         AND b.position < w.position
WHERE w.reason IS NULL AND b.seq IS NULL;

UPDATE outbox_epoch SET epoch = epoch + 1;

-- name: retry
SELECT count(*) FROM outbox_parked WHERE {selected};
UPDATE outbox_parked SET reason = NULL, blocks_key = FALSE WHERE {selected};

-- name: undelivered (postgres)
SELECT id, seq, seq IN (SELECT seq FROM outbox_parked WHERE reason IS NOT NULL) FROM outbox WHERE id::text IN ({ids})

-- name: undelivered (sqlite)
SELECT id, seq, seq IN (SELECT seq FROM outbox_parked WHERE reason IS NOT NULL) FROM outbox WHERE lower(id) IN ({ids})

-- name: undelivered (mysql)
SELECT id, seq, EXISTS (SELECT 1 FROM outbox_parked p WHERE p.seq = o.seq AND p.id = o.id AND p.reason IS NOT NULL)
FROM outbox o WHERE lower(id) IN ({ids})
