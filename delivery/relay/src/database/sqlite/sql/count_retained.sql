SELECT count(*) FROM outbox_retained WHERE {condition}
