UPDATE outbox_inbox_parked SET state = 'waiting', attempts = 0, crashes = 0, due_at = strftime('%Y-%m-%dT%H:%M:%fZ')
WHERE {selected};
SELECT changes()
