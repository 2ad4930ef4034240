SELECT source, CAST(position AS char), identity, gap FROM outbox_inbox_positions WHERE consumer = ?
