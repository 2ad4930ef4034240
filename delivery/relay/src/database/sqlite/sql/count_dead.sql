SELECT count(*) FROM outbox_parked WHERE {selected};
