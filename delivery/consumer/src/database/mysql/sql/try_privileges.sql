-- The catalogue does not show what a user has through a role, so this tries each privilege on no row.
INSERT INTO outbox_inbox (consumer, event_id) SELECT consumer, event_id FROM outbox_inbox WHERE false;
UPDATE outbox_inbox SET consumer = consumer WHERE false;
DELETE FROM outbox_inbox WHERE false;
INSERT INTO outbox_inbox_parked SELECT * FROM outbox_inbox_parked WHERE false;
UPDATE outbox_inbox_parked SET consumer = consumer WHERE false;
DELETE FROM outbox_inbox_parked WHERE false;
INSERT INTO outbox_inbox_leases SELECT * FROM outbox_inbox_leases WHERE false;
UPDATE outbox_inbox_leases SET consumer = consumer WHERE false;
DELETE FROM outbox_inbox_leases WHERE false;
INSERT INTO outbox_inbox_types SELECT * FROM outbox_inbox_types WHERE false;
UPDATE outbox_inbox_types SET consumer = consumer WHERE false;
INSERT INTO outbox_inbox_positions SELECT * FROM outbox_inbox_positions WHERE false;
UPDATE outbox_inbox_positions SET consumer = consumer WHERE false;
SELECT 1 FROM outbox_migrations, outbox_additive_migrations WHERE false
