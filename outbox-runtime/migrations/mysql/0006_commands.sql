-- The event store does not run on MySQL. This keeps the numbers the same on every database.
INSERT IGNORE INTO outbox_additive_migrations (version) VALUES (6);
