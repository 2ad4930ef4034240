SELECT event_id FROM outbox_inbox WHERE consumer = {consumer} AND event_id IN ({ids})
