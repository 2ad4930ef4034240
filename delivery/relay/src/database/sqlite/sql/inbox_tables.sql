SELECT 1 FROM sqlite_schema WHERE name = 'outbox_inbox_parked'
