-- Each of our tables whose policies apply to this role, with the statement that is needed if they may hide a row from it.
SELECT relname, CASE
    WHEN EXISTS (SELECT FROM pg_policy p WHERE polrelid = c.oid AND NOT polpermissive AND polqual IS NOT NULL AND {applies})
        THEN format('ALTER ROLE %I BYPASSRLS;', current_user)
    WHEN EXISTS (SELECT FROM (VALUES ('SELECT', 'r'), ('UPDATE', 'w'), ('DELETE', 'd')) AS commands (privilege, letter)
                 WHERE has_table_privilege(c.oid, privilege) AND NOT EXISTS (
                     SELECT FROM pg_policy p WHERE polrelid = c.oid AND polpermissive AND polcmd::text IN ('*', letter)
                         AND pg_get_expr(polqual, polrelid) = 'true' AND {applies}))
        THEN format('CREATE POLICY outbox_relay ON %s TO %I USING (true);', c.oid::regclass, current_user)
END AS fix
FROM pg_class c
WHERE relrowsecurity AND relname ~ '^outbox.*' AND row_security_active(oid) AND has_table_privilege(oid, 'SELECT')
  AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('outbox_migrations'))
