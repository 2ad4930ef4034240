-- A slot's name is unique in the cluster, and a publication's in the database.
WITH names AS (
    SELECT 'outbox_' || left(regexp_replace(lower(current_database()), '[^a-z0-9]', '_', 'g') COLLATE "C", 40) || '_'
               || left(encode(sha256(convert_to(current_database() || '.' || nspname, 'UTF8')), 'hex'), 8) AS slot,
           'outbox_' || left(encode(sha256(convert_to(nspname, 'UTF8')), 'hex'), 8) AS publication,
           format('%1$I.outbox, %1$I.outbox_queue', nspname) AS tables,
           CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END AS wal_end
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE pg_class.oid = 'outbox'::regclass
)
SELECT slot, publication, tables, current_setting('wal_level') = 'logical',
       (SELECT CASE WHEN NOT (rolsuper OR rolreplication OR EXISTS (
            SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'member')))
        THEN quote_ident(rolname) END FROM pg_roles WHERE rolname = current_user),
       (SELECT count(*) = 2 FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
        WHERE pubname = publication AND pubinsert AND pubupdate AND pubdelete AND prqual IS NULL AND prattrs IS NULL
          AND prrelid IN ('outbox'::regclass, 'outbox_queue'::regclass)),
       s.active, greatest(0, wal_end - s.restart_lsn)
FROM names LEFT JOIN pg_replication_slots s ON s.slot_name = slot
