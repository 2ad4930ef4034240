-- Each migration is known by a table that it makes.
DO $restore$
DECLARE
    names name[] := ARRAY(SELECT relname FROM pg_class WHERE relname LIKE 'outbox%' AND relnamespace =
                          (SELECT relnamespace FROM pg_class WHERE oid = 'outbox_migrations'::regclass));
BEGIN
    INSERT INTO outbox_epoch (epoch) VALUES (0) ON CONFLICT DO NOTHING;
    INSERT INTO outbox_migrations (version)
    SELECT column1 FROM (VALUES (0, 'outbox_main'), (1, 'outbox_epoch'), (2, 'outbox_projections')) AS made
    WHERE column2 = ANY (names);
    IF 'outbox_additive_migrations' = ANY (names) THEN
        INSERT INTO outbox_additive_migrations (version)
        SELECT column1 FROM (VALUES (3, 'outbox_additive_migrations'), (4, 'outbox_inbox_parked'), (5, 'outbox_scheduled'),
                                    (6, 'outbox_commands'), (7, 'outbox_topics')) AS made
        WHERE column2 = ANY (names) ON CONFLICT DO NOTHING;
    END IF;
END $restore$
