UPDATE outbox_inbox_parked SET crashes = crashes - 1, due_at = clock_timestamp()
WHERE consumer = $1 AND event_id = ANY (ARRAY(SELECT json_array_elements_text($2::json)::uuid)) AND crashes > 0 AND due_at IS NOT NULL
