-- Both times are to the millisecond, so an event of this one may not be due yet.
INSERT INTO outbox ({EVENT_COLUMNS})
SELECT {EVENT_COLUMNS} FROM outbox_scheduled WHERE julianday(due_at) < julianday()
ORDER BY julianday(due_at), seq LIMIT {limit};

DELETE FROM outbox_scheduled WHERE seq IN (SELECT seq FROM outbox_scheduled ORDER BY julianday(due_at), seq LIMIT changes());
SELECT changes()
