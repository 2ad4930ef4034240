SELECT nullif(nspname, current_schema()) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = 'outbox_migrations'::regclass
