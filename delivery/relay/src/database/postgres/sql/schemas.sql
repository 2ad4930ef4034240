SELECT nspname, EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'outbox_migrations')
FROM pg_namespace n WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
