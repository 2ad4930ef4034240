SELECT lower(name) FROM sqlite_master WHERE name LIKE 'outbox%' AND type <> 'trigger'
