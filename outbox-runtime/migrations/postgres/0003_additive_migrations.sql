-- The history of the migrations that older code survives. Run this file in one transaction.
SET LOCAL lock_timeout = '5s';

-- It shares the schema and the owner of outbox_migrations, whoever runs this and whatever their search path.
DO $install$
DECLARE
    base record;
BEGIN
    SELECT relnamespace, relowner INTO base FROM pg_class WHERE oid = 'outbox_migrations'::regclass;
    EXECUTE format($sql$
        CREATE TABLE %s.outbox_additive_migrations (
            version    integer PRIMARY KEY,
            applied_at timestamptz NOT NULL DEFAULT now()
        )
    $sql$, base.relnamespace::regnamespace);
    EXECUTE format('ALTER TABLE outbox_additive_migrations OWNER TO %s', base.relowner::regrole);
END $install$;
-- Lets every role see which tables there are.
GRANT SELECT ON outbox_additive_migrations TO PUBLIC;

INSERT INTO outbox_additive_migrations (version) VALUES (3);
