SELECT coalesce(max(version), 0), min(version) = 0, to_regclass('outbox_main_events') IS NOT NULL FROM outbox_migrations
