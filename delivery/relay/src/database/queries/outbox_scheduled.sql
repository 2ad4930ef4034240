-- name: count_scheduled (postgres)
SELECT events, due, {first}, coalesce(extract(epoch FROM now() - earliest), 0) FROM (
    SELECT count(due_at) AS events, count(*) FILTER (WHERE due_at <= now()) AS due, min(greatest(due_at, 'epoch')) AS earliest
    FROM outbox_scheduled
) AS counted

-- name: count_scheduled (sqlite)
SELECT events, due, {first}, coalesce((julianday() - julianday(earliest)) * 86400, 0) FROM (
    SELECT count(*) AS events, count(*) FILTER (WHERE julianday(due_at) < julianday()) AS due,
           strftime('%Y-%m-%dT%H:%M:%fZ', min(julianday(due_at))) AS earliest
    FROM outbox_scheduled
)

-- name: count_scheduled (mysql)
SELECT events, due, {first}, coalesce(timestampdiff(MICROSECOND, earliest, utc_timestamp(6)) / 1e6, 0) FROM (
    SELECT count(*) AS events, coalesce(sum(due_at <= utc_timestamp(6)), 0) AS due, min(due_at) AS earliest FROM outbox_scheduled
) AS counted

-- name: find (postgres)
SELECT 'scheduled', id, type, version, aggregatetype, encode(convert_to(aggregateid::text, 'UTF8'), 'hex'),
       {scheduled_at}, {due_at}, NULL, 0, NULL, NULL, NULL, CASE WHEN {payloads} THEN encode(convert_to(payload::text, 'UTF8'), 'hex') END
FROM outbox_scheduled WHERE {ours} ORDER BY due_at, seq LIMIT {limit};

-- A rejected event that lets its key go on is in a line of its own.
SELECT CASE WHEN reason IS NULL THEN 'pending' ELSE 'parked' END, id, type, version, aggregatetype, encode(convert_to(aggregateid::text, 'UTF8'), 'hex'),
       {since}, NULL, NULL, ahead, head, is_parked, encode(convert_to(reason::text, 'UTF8'), 'hex'), CASE WHEN {payloads} THEN encode(convert_to(payload::text, 'UTF8'), 'hex') END
FROM (
    SELECT o.seq, p.reason, CASE WHEN p.reason IS NULL THEN o.enqueued_at ELSE p.parked_at END AS since,
           row_number() OVER line - 1 AS ahead, first_value(o.id) OVER line AS head,
           first_value(p.reason IS NOT NULL) OVER line AS is_parked
    FROM outbox o LEFT JOIN outbox_parked p ON p.seq = o.seq LEFT JOIN outbox_queue q ON q.seq = o.seq
    WHERE (o.aggregatetype, o.aggregateid) IN (SELECT aggregatetype, aggregateid FROM outbox WHERE {ours})
    WINDOW line AS (PARTITION BY o.aggregatetype, o.aggregateid, CASE WHEN p.reason IS NOT NULL AND NOT p.blocks_key THEN o.seq END
                    ORDER BY coalesce(q.position, p.position), o.seq)
) AS placed JOIN outbox USING (seq) WHERE {ours} ORDER BY ahead, seq LIMIT {limit};

SELECT 'discarded', id, type, version, aggregatetype, encode(convert_to(aggregateid::text, 'UTF8'), 'hex'),
       {discarded_at}, NULL, NULL, 0, NULL, NULL, encode(convert_to(reason::text, 'UTF8'), 'hex'), CASE WHEN {payloads} THEN encode(convert_to(payload::text, 'UTF8'), 'hex') END
FROM outbox_discarded WHERE {ours} ORDER BY discarded_at DESC LIMIT {limit};

SELECT 'retained', id, type, version, aggregatetype, encode(convert_to(aggregateid::text, 'UTF8'), 'hex'),
       {delivered_at}, {expires_at}, NULL, 0, NULL, NULL, NULL, CASE WHEN {payloads} THEN encode(convert_to(payload::text, 'UTF8'), 'hex') END
FROM outbox_retained WHERE {ours} ORDER BY position DESC LIMIT {limit};

SELECT CASE state WHEN 'parked' THEN 'consumer_parked' WHEN 'newer' THEN 'consumer_newer' ELSE 'consumer_waiting' END,
       event_id, type, version, aggregatetype, encode(aggregateid, 'hex'),
       {parked_at}, NULL, consumer, ahead, head, is_parked, encode(error, 'hex'), CASE WHEN {payloads} THEN encode(payload, 'hex') END
FROM (
    SELECT seq, row_number() OVER line - 1 AS ahead, first_value(event_id) OVER line AS head,
           first_value(state IN ('parked', 'newer')) OVER line AS is_parked
    FROM outbox_inbox_parked WINDOW line AS (PARTITION BY consumer, key_hash ORDER BY seq)
) AS placed JOIN outbox_inbox_parked USING (seq) WHERE {consumers} ORDER BY seq LIMIT {limit};

SELECT 'consumer_discarded', event_id, type, version, aggregatetype, encode(aggregateid, 'hex'),
       {discarded_at}, NULL, consumer, 0, NULL, NULL, encode(convert_to(reason::text, 'UTF8'), 'hex'), CASE WHEN {payloads} THEN encode(payload, 'hex') END
FROM outbox_inbox_discarded WHERE {consumers} ORDER BY discarded_at DESC LIMIT {limit}

-- name: find (sqlite)
SELECT 'scheduled', id, type, version, aggregatetype, hex(aggregateid),
       {scheduled_at}, {due_at}, NULL, 0, NULL, NULL, NULL, CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_scheduled WHERE {ours} ORDER BY julianday(due_at), seq LIMIT {limit};

-- A rejected event that lets its key go on is in a line of its own.
SELECT CASE WHEN reason IS NULL THEN 'pending' ELSE 'parked' END, id, type, version, aggregatetype, hex(aggregateid),
       {since}, NULL, NULL, ahead, head, is_parked, hex(reason), CASE WHEN {payloads} THEN hex(payload) END
FROM (
    SELECT o.seq, p.reason, CASE WHEN p.reason IS NULL THEN o.enqueued_at ELSE p.parked_at END AS since,
           row_number() OVER line - 1 AS ahead, first_value(o.id) OVER line AS head,
           first_value(p.reason IS NOT NULL) OVER line AS is_parked
    FROM outbox o LEFT JOIN outbox_parked p ON p.seq = o.seq
    WHERE (o.aggregatetype, o.aggregateid) IN (SELECT aggregatetype, aggregateid FROM outbox WHERE {ours})
    WINDOW line AS (PARTITION BY o.aggregatetype, o.aggregateid, CASE WHEN p.reason IS NOT NULL AND NOT p.blocks_key THEN o.seq END
                    ORDER BY o.seq)
) AS placed JOIN outbox USING (seq) WHERE {ours} ORDER BY ahead, seq LIMIT {limit};

SELECT 'discarded', id, type, version, aggregatetype, hex(aggregateid),
       {discarded_at}, NULL, NULL, 0, NULL, NULL, hex(reason), CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_discarded WHERE {ours} ORDER BY discarded_at DESC LIMIT {limit};

SELECT 'retained', id, type, version, aggregatetype, hex(aggregateid),
       {delivered_at}, {expires_at}, NULL, 0, NULL, NULL, NULL, CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_retained WHERE {ours} ORDER BY position DESC LIMIT {limit};

SELECT CASE state WHEN 'parked' THEN 'consumer_parked' WHEN 'newer' THEN 'consumer_newer' ELSE 'consumer_waiting' END,
       event_id, type, version, aggregatetype, hex(aggregateid),
       {parked_at}, NULL, consumer, ahead, head, is_parked, hex(error), CASE WHEN {payloads} THEN hex(payload) END
FROM (
    SELECT seq, row_number() OVER line - 1 AS ahead, first_value(event_id) OVER line AS head,
           first_value(state IN ('parked', 'newer')) OVER line AS is_parked
    FROM outbox_inbox_parked WINDOW line AS (PARTITION BY consumer, key_hash ORDER BY seq)
) AS placed JOIN outbox_inbox_parked USING (seq) WHERE {consumers} ORDER BY seq LIMIT {limit};

SELECT 'consumer_discarded', event_id, type, version, aggregatetype, hex(aggregateid),
       {discarded_at}, NULL, consumer, 0, NULL, NULL, hex(reason), CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_inbox_discarded WHERE {consumers} ORDER BY discarded_at DESC LIMIT {limit}

-- name: find (mysql)
SELECT 'scheduled', id, type, version, aggregatetype, hex(aggregateid),
       {scheduled_at}, {due_at}, NULL, 0, NULL, NULL, NULL, CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_scheduled WHERE {ours} ORDER BY due_at, seq LIMIT {limit};

-- A rejected event that lets its key go on is in a line of its own.
SELECT CASE WHEN reason IS NULL THEN 'pending' ELSE 'parked' END, id, type, version, aggregatetype, hex(aggregateid),
       {since}, NULL, NULL, ahead, head, is_parked, hex(reason), CASE WHEN {payloads} THEN hex(payload) END
FROM (
    SELECT o.seq, p.reason, CASE WHEN p.reason IS NULL THEN o.enqueued_at ELSE p.parked_at END AS since,
           row_number() OVER line - 1 AS ahead, first_value(o.id) OVER line AS head,
           first_value(p.reason IS NOT NULL) OVER line AS is_parked
    -- As a subquery after IN, MariaDB would read the keys again for each block of rows.
    FROM (SELECT DISTINCT aggregatetype, aggregateid FROM outbox WHERE {ours}) AS lanes
    STRAIGHT_JOIN outbox o ON o.aggregatetype = lanes.aggregatetype AND o.aggregateid = lanes.aggregateid
    LEFT JOIN outbox_parked p ON p.seq = o.seq AND p.id = o.id
    WINDOW line AS (PARTITION BY CAST(o.aggregatetype AS binary), CAST(o.aggregateid AS binary), CASE WHEN p.reason IS NOT NULL AND NOT p.blocks_key THEN o.seq END
                    ORDER BY o.seq)
) AS placed JOIN outbox USING (seq) WHERE {ours} ORDER BY ahead, seq LIMIT {limit};

SELECT 'discarded', id, type, version, aggregatetype, hex(aggregateid),
       {discarded_at}, NULL, NULL, 0, NULL, NULL, hex(reason), CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_discarded WHERE {ours} ORDER BY discarded_at DESC LIMIT {limit};

SELECT 'retained', id, type, version, aggregatetype, hex(aggregateid),
       {delivered_at}, {expires_at}, NULL, 0, NULL, NULL, NULL, CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_retained WHERE {ours} ORDER BY position DESC LIMIT {limit};

SELECT CASE state WHEN 'parked' THEN 'consumer_parked' WHEN 'newer' THEN 'consumer_newer' ELSE 'consumer_waiting' END,
       event_id, type, version, aggregatetype, hex(aggregateid),
       {parked_at}, NULL, consumer, ahead, head, is_parked, hex(error), CASE WHEN {payloads} THEN hex(payload) END
FROM (
    SELECT seq, row_number() OVER line - 1 AS ahead, first_value(event_id) OVER line AS head,
           first_value(state IN ('parked', 'newer')) OVER line AS is_parked
    FROM outbox_inbox_parked WINDOW line AS (PARTITION BY consumer, key_hash ORDER BY seq)
) AS placed JOIN outbox_inbox_parked USING (seq) WHERE {consumers} ORDER BY seq LIMIT {limit};

SELECT 'consumer_discarded', event_id, type, version, aggregatetype, hex(aggregateid),
       {discarded_at}, NULL, consumer, 0, NULL, NULL, hex(reason), CASE WHEN {payloads} THEN hex(payload) END
FROM outbox_inbox_discarded WHERE {consumers} ORDER BY discarded_at DESC LIMIT {limit}

-- name: until_due (postgres)
SELECT outbox_seconds_until_due()

-- name: until_due (sqlite)
SELECT (min(julianday(due_at)) - julianday()) * 86400 FROM outbox_scheduled

-- name: until_due (mysql)
SELECT timestampdiff(MICROSECOND, utc_timestamp(6), min(due_at)) / 1e6 FROM outbox_scheduled

-- name: until_work (postgres)
SELECT CASE WHEN EXISTS (SELECT FROM outbox) THEN 0 ELSE outbox_seconds_until_due() END;

-- name: until_work (sqlite)
SELECT CASE WHEN EXISTS (SELECT 1 FROM outbox) THEN 0
            ELSE (SELECT (min(julianday(due_at)) - julianday()) * 86400 FROM outbox_scheduled) END;

-- name: until_work (mysql)
SELECT if(EXISTS (SELECT 1 FROM outbox), 0,
          (SELECT timestampdiff(MICROSECOND, utc_timestamp(6), min(due_at)) / 1e6 FROM outbox_scheduled));
