{holds_key} AND event_id IN ({ids})
