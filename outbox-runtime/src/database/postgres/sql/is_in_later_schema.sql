SELECT '' WHERE current_schema() <>
    (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass('outbox_migrations'))
