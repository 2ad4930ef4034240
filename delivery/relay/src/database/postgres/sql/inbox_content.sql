SELECT encode(headers, 'hex'), encode(payload, 'hex') FROM outbox_inbox_parked WHERE {selected}
