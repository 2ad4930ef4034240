UPDATE outbox_inbox_parked SET crashes = crashes - 1, due_at = strftime('%Y-%m-%dT%H:%M:%fZ')
WHERE consumer = ?1 AND event_id IN (SELECT value FROM json_each(?2)) AND crashes > 0 AND due_at IS NOT NULL
