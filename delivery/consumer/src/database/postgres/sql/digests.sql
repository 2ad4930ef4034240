SELECT event_id::text, coalesce(digest::text, '') FROM outbox_inbox
WHERE consumer = $1 AND event_id = ANY (ARRAY(SELECT json_array_elements_text($2::json)::uuid))
