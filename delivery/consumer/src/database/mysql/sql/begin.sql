-- Without autocommit, what a handler runs after a deadlock has rolled its claim back commits nothing.
SET @outbox_autocommit = @@autocommit, @outbox_wait_timeout = @@wait_timeout, @outbox_lock = 'outbox', autocommit = 0;
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
START TRANSACTION
