SELECT 1 FROM pg_publication WHERE pubname = 'outbox_tenants'
