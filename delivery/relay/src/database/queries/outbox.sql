-- name: dead_ids (postgres, sqlite)
SELECT id FROM outbox WHERE seq IN (SELECT seq FROM outbox_parked WHERE {selected})

-- name: dead_ids (mysql)
SELECT id FROM outbox WHERE (seq, id) IN (SELECT seq, id FROM outbox_parked WHERE {selected})

-- name: dead_payload (postgres, sqlite)
SELECT payload FROM outbox WHERE seq IN (SELECT seq FROM outbox_parked WHERE {selected})

-- name: dead_payload (mysql)
SELECT payload FROM outbox WHERE (seq, id) IN (SELECT seq, id FROM outbox_parked WHERE {selected})

-- name: delete (postgres)
-- After a failover, a number may belong to another event. The ids make sure that only ours go.
WITH gone AS (DELETE FROM outbox WHERE {has_seq} AND id = ANY ('{{ids}}') RETURNING seq)
DELETE FROM outbox_queue q WHERE {has_position}
AND (seq IN (SELECT seq FROM gone) OR NOT EXISTS (SELECT FROM outbox o WHERE o.seq = q.seq OFFSET 0));

-- name: delete (sqlite)
-- An adopted table lets a row be deleted only while the epoch is negative.
UPDATE outbox_epoch SET epoch = ~epoch;
DELETE FROM outbox WHERE {selected};
UPDATE outbox_epoch SET epoch = ~epoch;

-- name: delete (mysql)
-- Without the hint, the server scans a small table, and waits at the rows of open writers.
-- A number may have been given out again. The ids make sure that only ours go.
DELETE o FROM {selected};

-- name: delete_witnessed (postgres)
-- It takes a third of the time of `delete`. If a witness is missing, it deletes nothing and gives false.
WITH guard AS (
    SELECT bool_and(((SELECT o.id FROM outbox o WHERE o.seq = w.seq) = w.id
                     AND (SELECT q.seq FROM outbox_queue q WHERE q.position = w.position) = w.seq) IS TRUE) AS holds
    FROM (VALUES {witnesses}) AS w (position, seq, id)
), events AS (DELETE FROM outbox WHERE (SELECT holds FROM guard) AND {has_seq}),
   stamps AS (DELETE FROM outbox_queue WHERE (SELECT holds FROM guard) AND {has_position})
SELECT holds FROM guard;

-- name: discard (postgres)
SELECT count(*) FROM outbox WHERE {selected};

INSERT INTO outbox_discarded ({EVENT_COLUMNS}, error, reason)
SELECT {EVENT_COLUMNS}, coalesce(p.reason, 'it was pending'), {reason}
FROM outbox LEFT JOIN (SELECT seq, reason, position FROM outbox_parked) AS p USING (seq)
WHERE {selected} ORDER BY position, seq;

-- A scan clears away the stamp of a pending event.
DELETE FROM outbox WHERE {selected};
DELETE FROM outbox_parked WHERE NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = outbox_parked.seq);

-- name: discard (sqlite)
SELECT count(*) FROM outbox WHERE {selected};

INSERT INTO outbox_discarded ({EVENT_COLUMNS}, error, reason)
SELECT {EVENT_COLUMNS}, coalesce(p.reason, 'it was pending'), {reason}
FROM outbox LEFT JOIN (SELECT seq, reason, position FROM outbox_parked) AS p USING (seq)
WHERE {selected} ORDER BY position, seq;

-- An adopted table lets a row be deleted only while the epoch is negative.
UPDATE outbox_epoch SET epoch = ~epoch;
DELETE FROM outbox WHERE {selected};
UPDATE outbox_epoch SET epoch = ~epoch;
DELETE FROM outbox_parked WHERE NOT EXISTS (SELECT 1 FROM outbox o WHERE o.seq = outbox_parked.seq);

-- name: discard (mysql)
INSERT INTO outbox_discarded ({EVENT_COLUMNS}, error, reason)
SELECT o.id, o.aggregatetype, o.aggregateid, o.type, o.version, o.payload, o.occurred_at, o.headers,
       coalesce((SELECT p.reason FROM outbox_parked p WHERE p.seq = o.seq AND p.id = o.id), 'it was pending'), {reason}
FROM {selected} ORDER BY o.seq FOR UPDATE;
SELECT row_count();

DELETE o FROM {selected};
DELETE p FROM outbox_parked p LEFT JOIN outbox o FORCE INDEX (PRIMARY) ON o.seq = p.seq AND o.id = p.id WHERE o.seq IS NULL;

-- name: edge (sqlite)
(SELECT seq FROM outbox WHERE {window} > 0 AND seq > {after} ORDER BY seq LIMIT 1 OFFSET {window})

-- name: enqueue_due (postgres)
SELECT outbox_enqueue_due({limit})

-- name: enqueue_due (sqlite)
-- Both times are to the millisecond, so an event of this one may not be due yet.
INSERT INTO outbox ({EVENT_COLUMNS})
SELECT {EVENT_COLUMNS} FROM outbox_scheduled WHERE julianday(due_at) < julianday()
ORDER BY julianday(due_at), seq
-- The application waits for this transaction, so it ends with the event that takes it past 8 MB.
LIMIT coalesce((
    SELECT events FROM (
        SELECT row_number() OVER line AS events,
               sum(length(CAST(payload AS blob)) + length(CAST(headers AS blob))) OVER line AS bytes
        FROM outbox_scheduled WHERE julianday(due_at) < julianday()
        WINDOW line AS (ORDER BY julianday(due_at), seq ROWS UNBOUNDED PRECEDING))
    WHERE events = {limit} OR bytes > 8000000 LIMIT 1), {limit});

DELETE FROM outbox_scheduled WHERE seq IN (SELECT seq FROM outbox_scheduled ORDER BY julianday(due_at), seq LIMIT changes());
SELECT changes()

-- name: enqueue_due (mysql)
-- One relay at a time keeps the order. A row that is being cancelled is passed over.
SELECT count(*) INTO @outbox_locked FROM outbox_scheduled_lock FOR UPDATE SKIP LOCKED;
SELECT coalesce(json_arrayagg(id), '[]') INTO @outbox_due FROM (
    SELECT id FROM outbox_scheduled FORCE INDEX (outbox_scheduled_by_due_at)
    WHERE @outbox_locked = 1 AND due_at <= utc_timestamp(6) ORDER BY due_at, seq LIMIT {limit} FOR UPDATE SKIP LOCKED
) AS due;

-- With 2 the triggers lock no key, so this waits for no writer and deadlocks with none.
INSERT INTO outbox ({EVENT_COLUMNS}, is_checked)
SELECT {EVENT_COLUMNS}, 2 FROM json_table(@outbox_due, '$[*]' COLUMNS (due_id varchar(37) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci PATH '$')) AS due
STRAIGHT_JOIN outbox_scheduled FORCE INDEX (PRIMARY) ON id = due_id ORDER BY due_at, seq;

DELETE outbox_scheduled FROM json_table(@outbox_due, '$[*]' COLUMNS (due_id varchar(37) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci PATH '$')) AS due
STRAIGHT_JOIN outbox_scheduled FORCE INDEX (PRIMARY) ON id = due_id;
SELECT row_count()

-- name: gone (postgres, sqlite)
SELECT d.column1 FROM (VALUES {seqs}) AS d WHERE (SELECT 1 FROM outbox o WHERE o.seq = d.column1) IS NULL

-- name: has_id (sqlite, mysql)
lower({column}) = '{id}'

-- name: has_id (postgres)
{column} = '{id}'

-- name: has_key_bytes (sqlite, mysql)
aggregateid = x'{key}'

-- name: has_key_bytes (postgres)
aggregateid = decode('{key}', 'hex')

-- name: has_unstamped (postgres)
-- The sums spare a large backlog the join, which would spill to disk.
SELECT 1 WHERE CASE
    WHEN (SELECT (count(*), sum(seq)) FROM outbox) IS NOT DISTINCT FROM
         (SELECT (count(*), sum(seq)) FROM (SELECT seq FROM outbox_queue UNION ALL SELECT seq FROM outbox_parked) AS known)
    THEN false
    -- With EXISTS, the planner would bet on finding one early.
    ELSE (SELECT count(*) > 0 FROM outbox o WHERE NOT EXISTS (SELECT FROM outbox_queue q WHERE q.seq = o.seq)
                                              AND NOT EXISTS (SELECT FROM outbox_parked p WHERE p.seq = o.seq))
END

-- name: occurred_before (postgres)
occurred_at < '{time}'

-- name: occurred_before (sqlite)
julianday(occurred_at) < julianday('{time}')

-- name: occurred_before (mysql)
occurred_at < CAST(replace('{time}', 'Z', '') AS datetime(6))

-- name: occurred_since (postgres)
occurred_at >= '{time}'

-- name: occurred_since (sqlite)
julianday(occurred_at) >= julianday('{time}')

-- name: occurred_since (mysql)
occurred_at >= CAST(replace('{time}', 'Z', '') AS datetime(6))

-- name: pending_types (postgres, sqlite)
SELECT type, version, count(*) FROM outbox GROUP BY 1, 2 ORDER BY 1, 2

-- name: pending_types (mysql)
SELECT CAST(type AS binary), version, count(*) FROM outbox GROUP BY 1, 2 ORDER BY 1, 2

-- name: present (mysql)
SELECT seq FROM outbox WHERE seq IN ({seqs})
