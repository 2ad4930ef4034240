UPDATE outbox_inbox_parked
SET state = ?3->>'state', error = unhex(?3->>'error'), attempts = ?3->>'attempts', crashes = ?3->>'crashes',
    due_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '+' || (?3->>'due_in') || ' seconds')
WHERE consumer = ?1 AND event_id = ?2
