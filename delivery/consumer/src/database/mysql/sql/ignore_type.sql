UPDATE outbox_inbox_types SET state = 'ignored' WHERE consumer = ? AND type = ?
