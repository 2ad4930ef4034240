SELECT source, CAST(position AS text), identity, gap FROM outbox_inbox_positions WHERE consumer = $1
