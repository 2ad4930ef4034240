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
