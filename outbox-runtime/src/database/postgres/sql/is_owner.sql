SELECT '' FROM pg_class WHERE oid = to_regclass('outbox_migrations') AND pg_has_role(relowner, 'USAGE')
