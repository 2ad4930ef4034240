-- InnoDB writes its log in order, so this commit makes all earlier ones durable.
INSERT INTO outbox_relays (id, name, partitions, lease_ms, standby, renewed_at) VALUES ('{id}', '', 0, 0, true, utc_timestamp(6));
DELETE FROM outbox_relays WHERE id = '{id}'
