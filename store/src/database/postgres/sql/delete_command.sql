DELETE FROM outbox_commands WHERE aggregatetype = $1 AND aggregateid = $2 AND id = $3
