SELECT 1 FROM information_schema.columns
WHERE table_schema = database() AND table_name = 'outbox' AND column_name = 'is_checked'
  AND EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = '{OLD_TABLE}')
