seq IN (SELECT seq FROM outbox_parked WHERE reason IS NOT NULL)
