DELETE FROM outbox_snapshots WHERE aggregatetype = $1 AND aggregateid = $2
