SELECT event_id FROM outbox_inbox_parked WHERE {selected}
