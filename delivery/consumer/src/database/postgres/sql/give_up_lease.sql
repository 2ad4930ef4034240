DELETE FROM outbox_inbox_leases WHERE consumer = $1 AND holder = $2::uuid
