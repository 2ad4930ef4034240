-- The catalog hides what the user has no privilege on. So the table counts as missing only for an operator, who can see
-- outbox_discarded, and as unreadable for others.
SELECT count(*) = 3 FROM information_schema.columns
WHERE table_schema = database() AND table_name = 'outbox_inbox_parked'
  AND column_name IN ('consumer', 'state', 'parked_at') AND instr(privileges, 'select')
HAVING count(*) > 0
    OR NOT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = 'outbox_discarded')
