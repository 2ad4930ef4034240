SELECT hash FROM json_array_elements_text($2::json) AS hash,
    LATERAL (SELECT FROM outbox_inbox_parked WHERE consumer = $1 AND key_hash = hash ORDER BY seq LIMIT 1) AS first
