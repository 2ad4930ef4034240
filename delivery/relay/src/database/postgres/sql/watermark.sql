-- Tables that are made again, or restored, have another oid.
SELECT last_value, (SELECT epoch # (tableoid::bigint << 32) FROM outbox_epoch) FROM outbox_position
