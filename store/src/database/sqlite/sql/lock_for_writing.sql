UPDATE outbox_events SET size = size WHERE false
