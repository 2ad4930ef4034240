SELECT CAST(version AS text) FROM outbox_migrations
