SELECT outbox_repair_sequences();

INSERT INTO outbox_queue (position, seq, partition, size)
SELECT nextval('outbox_position'), * FROM (
    SELECT seq, outbox_partition(aggregatetype, aggregateid), octet_length(payload::text) + octet_length(headers::text)
    FROM outbox o WHERE NOT EXISTS (SELECT FROM outbox_queue q WHERE q.seq = o.seq)
                    AND NOT EXISTS (SELECT FROM outbox_parked p WHERE p.seq = o.seq)
    ORDER BY seq
) AS unstamped;
