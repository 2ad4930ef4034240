WITH retried AS (
    UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = clock_timestamp()
    WHERE {selected}
    RETURNING 1
)
SELECT count(*) FROM retried
