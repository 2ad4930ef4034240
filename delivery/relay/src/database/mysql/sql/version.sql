SELECT coalesce(max(version), 0), min(version) = 0 FROM outbox_migrations
