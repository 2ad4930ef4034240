-- With LIMIT, the planner would bet on finding one early.
SELECT 1
FROM outbox o WHERE NOT EXISTS (SELECT FROM outbox_queue q WHERE q.seq = o.seq)
                AND NOT EXISTS (SELECT FROM outbox_parked p WHERE p.seq = o.seq)
HAVING count(*) > 0
