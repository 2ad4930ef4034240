SELECT 1 FROM outbox WHERE seq NOT IN (SELECT seq FROM outbox_parked) LIMIT 1
