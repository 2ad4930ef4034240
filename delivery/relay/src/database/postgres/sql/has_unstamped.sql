-- The sums spare a large backlog the join, which would spill to disk.
SELECT 1 WHERE CASE
    WHEN (SELECT (count(*), sum(seq)) FROM outbox) IS NOT DISTINCT FROM
         (SELECT (count(*), sum(seq)) FROM (SELECT seq FROM outbox_queue UNION ALL SELECT seq FROM outbox_parked) AS known)
    THEN false
    -- With EXISTS, the planner would bet on finding one early.
    ELSE (SELECT count(*) > 0 FROM outbox o WHERE NOT EXISTS (SELECT FROM outbox_queue q WHERE q.seq = o.seq)
                                              AND NOT EXISTS (SELECT FROM outbox_parked p WHERE p.seq = o.seq))
END
