SELECT CAST(table_name AS char) FROM information_schema.tables WHERE table_schema = database() AND table_name LIKE 'outbox%'
