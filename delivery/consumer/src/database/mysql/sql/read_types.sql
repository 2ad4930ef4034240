SELECT aggregatetype, type FROM outbox_inbox_types WHERE consumer = ? AND state = 'read'
