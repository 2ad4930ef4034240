-- The catalogue hides the table of locks from a user without privileges on it, so migration 7 leaves this comment.
SELECT '' FROM information_schema.tables
WHERE table_schema = database() AND table_name = 'outbox' AND instr(table_comment, 'outbox_key_locks')
