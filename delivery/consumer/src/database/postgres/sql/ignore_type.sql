UPDATE outbox_inbox_types SET state = 'ignored' WHERE consumer = $1 AND type = $2
