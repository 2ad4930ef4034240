SELECT outbox_repair_sequences()
