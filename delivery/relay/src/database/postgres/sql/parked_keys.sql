SELECT aggregatetype, aggregateid FROM outbox_parked WHERE blocks_key LIMIT {limit};
SELECT epoch # (tableoid::bigint << 32) FROM outbox_epoch;
