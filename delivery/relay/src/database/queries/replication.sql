-- name: allow_replication (postgres)
ALTER ROLE {role} REPLICATION;

-- name: create_publication (postgres)
DROP PUBLICATION IF EXISTS {publication}; CREATE PUBLICATION {publication} FOR TABLE {tables} WITH (publish = 'insert, update, delete');

-- name: create_shared_publication (postgres)
CREATE PUBLICATION outbox_tenants WITH (publish = 'insert');

-- name: drop_publication (postgres)
DROP PUBLICATION IF EXISTS {publication}

-- name: drop_slot (postgres)
SELECT pg_drop_replication_slot('{slot}')

-- name: has_shared_publication (postgres)
SELECT 1 FROM pg_publication WHERE pubname = 'outbox_tenants'

-- name: join_shared_publication (postgres)
-- Gives the statement, if it is needed.
SELECT format('ALTER PUBLICATION outbox_tenants ADD TABLE %I.outbox_queue;', current_schema())
WHERE NOT EXISTS (SELECT FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
                  WHERE pubname = 'outbox_tenants' AND prrelid = 'outbox_queue'::regclass)

-- name: slot (postgres)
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
