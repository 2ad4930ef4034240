DELETE FROM outbox_queue q
WHERE position IN ({positions}) AND EXISTS (SELECT FROM outbox_parked p WHERE p.seq = q.seq OFFSET 0);
