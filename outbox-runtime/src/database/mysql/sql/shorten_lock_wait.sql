-- Writers queue behind a change that waits for a table.
SET @outbox_lock_wait = @@lock_wait_timeout, lock_wait_timeout = 5
