SELECT id FROM outbox WHERE seq IN (SELECT seq FROM outbox_parked WHERE {selected})
