SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'outbox'), 0), epoch FROM outbox_epoch
