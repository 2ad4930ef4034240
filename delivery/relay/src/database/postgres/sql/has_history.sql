SELECT 1 WHERE to_regclass('outbox_migrations') IS NOT NULL
