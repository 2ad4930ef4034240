-- At the isolation level that the application has chosen. A session that waits for a lock does not notice that its
-- client has given up, so the claim has a limit. The handler gets the session's own back.
BEGIN;
SELECT set_config('outbox.lock_timeout', current_setting('lock_timeout'), true), set_config('lock_timeout', '10s', true)
