SELECT count(*) FROM outbox_parked WHERE {selected};
UPDATE outbox_parked SET reason = NULL, blocks_key = FALSE WHERE {selected};
