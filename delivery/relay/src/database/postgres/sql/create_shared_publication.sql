CREATE PUBLICATION outbox_tenants WITH (publish = 'insert');
