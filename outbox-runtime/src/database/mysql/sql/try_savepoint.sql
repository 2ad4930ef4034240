SAVEPOINT outbox_open; RELEASE SAVEPOINT outbox_open
