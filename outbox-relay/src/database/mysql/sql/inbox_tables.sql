-- The catalog hides what the user has no privilege on, so a table that is missing counts as unreadable.
SELECT count(*) = 3 FROM information_schema.columns
WHERE table_schema = database() AND table_name = 'outbox_inbox_parked'
  AND column_name IN ('consumer', 'state', 'parked_at') AND instr(privileges, 'select')
