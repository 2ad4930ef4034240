SELECT CAST(version AS text) FROM outbox_additive_migrations
