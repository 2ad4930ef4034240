SELECT hex(headers), hex(payload) FROM outbox_inbox_parked WHERE {selected}
