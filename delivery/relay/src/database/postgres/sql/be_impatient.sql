-- Other tenants wait for this connection.
SET LOCAL lock_timeout = '250ms';
