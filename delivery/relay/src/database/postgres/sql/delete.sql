-- After a failover, a number may belong to another event. The ids make sure that only ours go.
WITH gone AS (DELETE FROM outbox WHERE {has_seq} AND id = ANY ('{{{ids}}}') RETURNING seq)
DELETE FROM outbox_queue q WHERE {has_position}
AND (seq IN (SELECT seq FROM gone) OR NOT EXISTS (SELECT FROM outbox o WHERE o.seq = q.seq OFFSET 0));
