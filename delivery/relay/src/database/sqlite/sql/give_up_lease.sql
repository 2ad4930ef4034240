DELETE FROM outbox_relays WHERE id = '{id}';
