SELECT id, timestampdiff(MICROSECOND, enqueued_at, utc_timestamp(6)) / 1e6, type, aggregatetype, aggregateid
FROM (
    SELECT min(seq) AS seq FROM (
        SELECT seq, sha2(concat(aggregatetype, '/', aggregateid), 256) AS lane FROM outbox o
        WHERE NOT (SELECT p.id FROM outbox_parked p WHERE p.seq = o.seq) <=> o.id ORDER BY seq LIMIT 10000
    ) AS front GROUP BY lane ORDER BY 1 LIMIT 10
) AS heads
JOIN outbox USING (seq) ORDER BY seq
