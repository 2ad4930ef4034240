SELECT '' FROM sqlite_master WHERE name = 'outbox'
