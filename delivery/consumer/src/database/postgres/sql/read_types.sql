SELECT aggregatetype, type FROM outbox_inbox_types WHERE consumer = $1 AND state = 'read'
