SELECT last_value, (SELECT epoch FROM outbox_epoch) FROM outbox_position
