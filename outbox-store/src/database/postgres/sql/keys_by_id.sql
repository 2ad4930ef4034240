SELECT id, coalesce(secret, '') FROM outbox_keys WHERE id = ANY (ARRAY (SELECT json_array_elements_text($1::json)))
