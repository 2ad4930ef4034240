SELECT event_id FROM outbox_inbox FORCE INDEX (PRIMARY) WHERE consumer = {consumer} AND event_id IN ({ids})
