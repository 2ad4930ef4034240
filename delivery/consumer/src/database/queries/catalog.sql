-- name: grants (mysql)
SELECT concat('GRANT ', needed, ' ON `', replace(database(), '`', '``'), '`.', name, ' TO ',
    quote(left(current_user(), char_length(current_user()) - char_length(substring_index(current_user(), '@', -1)) - 1)),
    '@', quote(substring_index(current_user(), '@', -1)), ';')
FROM (
    SELECT 'SELECT, INSERT, UPDATE, DELETE' AS needed, 'outbox_inbox' AS name
    UNION ALL SELECT 'SELECT, INSERT, UPDATE, DELETE', 'outbox_inbox_parked'
    UNION ALL SELECT 'SELECT, INSERT, UPDATE, DELETE', 'outbox_inbox_leases'
    UNION ALL SELECT 'SELECT, INSERT, UPDATE', 'outbox_inbox_types'
    UNION ALL SELECT 'SELECT, INSERT, UPDATE', 'outbox_inbox_positions'
    UNION ALL SELECT 'SELECT', 'outbox_migrations'
    UNION ALL SELECT 'SELECT', 'outbox_additive_migrations'
) AS wanted

-- name: missing_grants (postgres)
SELECT format('GRANT %s ON %s TO %I;', string_agg(privilege, ', '), name, current_user)
FROM unnest(ARRAY['outbox_inbox', 'outbox_inbox_parked', 'outbox_inbox_leases', 'outbox_inbox_types', 'outbox_inbox_positions']) AS name,
    unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
WHERE NOT has_table_privilege(name, privilege)
    AND NOT (privilege = 'DELETE' AND name IN ('outbox_inbox_types', 'outbox_inbox_positions'))
GROUP BY name
ORDER BY name

-- name: try_privileges (mysql)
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
