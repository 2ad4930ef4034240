SELECT CAST(version AS char) FROM outbox_migrations
