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
