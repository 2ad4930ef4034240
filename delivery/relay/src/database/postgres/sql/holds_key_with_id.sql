{holds_key} AND event_id::text IN ({ids})
