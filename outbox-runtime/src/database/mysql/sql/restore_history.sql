-- Every migration can run again, so only the outbox's name must be recorded.
INSERT IGNORE INTO outbox_migrations (version)
SELECT 0 FROM information_schema.tables WHERE table_schema = database() AND table_name = 'outbox_main'
