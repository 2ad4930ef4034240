SELECT outbox_seconds_until_due()
