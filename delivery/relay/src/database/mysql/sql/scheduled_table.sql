-- The catalog hides it from a user without privileges, but a relay does not start as one.
SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = 'outbox_scheduled'
