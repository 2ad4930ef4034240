DELETE FROM outbox_scheduled WHERE id = $1::text::uuid
