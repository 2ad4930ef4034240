DO $$ BEGIN RAISE WARNING
    'events go to the outbox in schema "%", which is later on the search path than "%": to give that schema an outbox of its own, migrate once with it alone on the path',
    (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass('outbox_migrations')), current_schema();
END $$
