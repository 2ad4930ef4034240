SELECT outbox_enqueue_due({limit})
