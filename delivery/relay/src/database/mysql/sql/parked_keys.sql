SELECT aggregatetype, aggregateid FROM outbox_parked WHERE blocks_key LIMIT {limit};
SELECT epoch FROM outbox_epoch;
