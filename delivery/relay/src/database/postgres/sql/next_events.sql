SELECT id, extract(epoch FROM clock_timestamp() - enqueued_at), type, aggregatetype, aggregateid FROM (
    SELECT id, enqueued_at, type, aggregatetype, aggregateid, position,
           row_number() OVER (PARTITION BY aggregatetype, aggregateid ORDER BY position) AS place
    FROM (SELECT position, seq FROM outbox_queue q
          WHERE (SELECT 1 FROM outbox_parked p WHERE p.seq = q.seq) IS NULL ORDER BY position LIMIT 10000) AS front
    JOIN outbox USING (seq)
) AS placed
WHERE place = 1 ORDER BY position LIMIT 10
