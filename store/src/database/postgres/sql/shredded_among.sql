SELECT key_id FROM outbox_shredded WHERE key_id = ANY (ARRAY (SELECT json_array_elements_text($1::json)))
