SET autocommit = @outbox_autocommit, wait_timeout = @outbox_wait_timeout, @outbox_lock = release_lock(@outbox_lock)
