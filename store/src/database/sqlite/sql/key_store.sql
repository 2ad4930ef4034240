SELECT key_id FROM outbox_key_store
