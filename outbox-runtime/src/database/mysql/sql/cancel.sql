DELETE FROM outbox_scheduled WHERE id = ?
