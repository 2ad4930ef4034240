SELECT CAST(version AS char) FROM outbox_additive_migrations
