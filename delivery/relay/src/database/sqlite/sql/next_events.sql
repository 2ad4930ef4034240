SELECT id, (julianday() - julianday(enqueued_at)) * 86400, type, aggregatetype, aggregateid FROM (
    SELECT id, enqueued_at, type, aggregatetype, aggregateid, position,
           row_number() OVER (PARTITION BY aggregatetype, aggregateid ORDER BY position) AS place
    FROM (SELECT seq AS position, seq FROM outbox q
          WHERE (SELECT 1 FROM outbox_parked p WHERE p.seq = q.seq) IS NULL ORDER BY position LIMIT 10000) AS front
    JOIN outbox USING (seq)
) AS placed
WHERE place = 1 ORDER BY position LIMIT 10
