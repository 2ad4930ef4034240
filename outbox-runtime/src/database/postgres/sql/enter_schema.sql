-- New tables belong beside the history, which need not be in the first schema.
SELECT set_config('outbox.search_path', current_setting('search_path'), true);
SELECT set_config('search_path', quote_ident(
    (SELECT nspname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = to_regclass('outbox_migrations'))), true)
