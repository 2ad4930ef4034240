SELECT payload FROM outbox WHERE (seq, id) IN (SELECT seq, id FROM outbox_parked WHERE {selected})
