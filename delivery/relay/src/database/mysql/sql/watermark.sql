SELECT coalesce((SELECT max(seq) FROM outbox), 0), epoch FROM outbox_epoch
