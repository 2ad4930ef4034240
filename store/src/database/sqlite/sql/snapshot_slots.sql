SELECT aggregatetype, digest FROM outbox_snapshots WHERE aggregatetype IN ($1, $2, $3, $4) AND aggregateid = $5
