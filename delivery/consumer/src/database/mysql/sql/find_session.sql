SET @outbox_session = coalesce(is_used_lock(?), 0)
