SELECT name FROM sqlite_master WHERE name IN ('outbox_migrations', 'outbox_additive_migrations')
