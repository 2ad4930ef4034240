SELECT id, CASE WHEN key_id IS NULL THEN coalesce(secret, '') ELSE '' END FROM outbox_keys LEFT JOIN outbox_shredded ON key_id = id
WHERE id = ANY (ARRAY (SELECT json_array_elements_text($1::json)))
