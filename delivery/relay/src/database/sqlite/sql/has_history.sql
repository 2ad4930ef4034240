SELECT 1 FROM sqlite_master WHERE name = 'outbox_migrations'
