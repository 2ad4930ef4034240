SELECT coalesce(max(version), 0), min(version) = 0, EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'outbox_main_events')
FROM outbox_migrations
