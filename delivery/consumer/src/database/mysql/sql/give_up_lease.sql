DELETE FROM outbox_inbox_leases WHERE consumer = ? AND holder = ?
