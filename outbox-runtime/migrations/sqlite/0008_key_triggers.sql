-- SQLite needs no new trigger. This keeps the numbers the same on every database.
INSERT INTO outbox_additive_migrations (version) VALUES (8);
