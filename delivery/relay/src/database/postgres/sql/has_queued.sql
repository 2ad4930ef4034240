SELECT 1 FROM outbox_queue LIMIT 1
