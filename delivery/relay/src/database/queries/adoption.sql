-- name: adopt (postgres)
SET LOCAL lock_timeout = '5s';
ALTER TABLE outbox RENAME TO {OLD_TABLE};

{migrations}
ALTER TABLE outbox ALTER COLUMN version SET DEFAULT {version}{extra};

-- Where outbox_check runs too, this one comes first, by its name.
CREATE FUNCTION outbox_adopted() RETURNS trigger LANGUAGE plpgsql AS $adopted$
BEGIN
{filled}
    RETURN NEW;
END $adopted$;
CREATE TRIGGER outbox_adopted BEFORE INSERT ON outbox FOR EACH ROW
    WHEN (NEW.key_partition IS NULL) EXECUTE FUNCTION outbox_adopted();

-- Debezium's writers delete a row in the transaction that inserts it, and still expect it to be delivered.
CREATE FUNCTION outbox_adopted_keep() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $adopted$
BEGIN
    EXECUTE format('INSERT INTO %s (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) '
                   'VALUES ($1, $2, $3, $4, $5, $6, $7, $8)', TG_RELID::regclass)
    USING OLD.id, OLD.aggregatetype, OLD.aggregateid, OLD.type, OLD.version, OLD.payload, OLD.occurred_at, OLD.headers;
    RETURN NULL;
END $adopted$;
REVOKE ALL ON FUNCTION outbox_adopted_keep() FROM PUBLIC;
CREATE TRIGGER outbox_adopted_keep AFTER DELETE ON outbox FOR EACH ROW
    WHEN (age(OLD.xmin) <= 0) EXECUTE FUNCTION outbox_adopted_keep();

-- A view or a rule still leads to the old table, where nothing would deliver an event.
CREATE FUNCTION outbox_adopted_refuse() RETURNS trigger LANGUAGE plpgsql AS $adopted$
BEGIN
    RAISE 'this table was adopted, and its rows are not delivered: insert into the one that has its old name';
END $adopted$;
CREATE TRIGGER outbox_adopted_refuse BEFORE INSERT ON {OLD_TABLE} EXECUTE FUNCTION outbox_adopted_refuse();

DO $adopted$
DECLARE
    held record;
BEGIN
    -- Default privileges may have given ours to roles that the old one was closed to.
    FOR held IN SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
                FROM pg_class, aclexplode(relacl) WHERE oid = 'outbox'::regclass AND grantee <> relowner
    LOOP
        EXECUTE format('REVOKE ALL ON outbox FROM %s', held.role);
    END LOOP;
    FOR held IN SELECT DISTINCT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
                FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = '{OLD_TABLE}'::regclass
    LOOP
        EXECUTE format('GRANT %s ON outbox TO %s', held.privilege_type, held.role);
    END LOOP;
END $adopted$;

INSERT INTO outbox ({columns})
SELECT {values}
FROM {OLD_TABLE} WHERE {pending}
ORDER BY {order};

-- name: adopt (sqlite)
-- Otherwise the triggers that insert into it would follow the old table to its new name.
PRAGMA legacy_alter_table = ON;
ALTER TABLE outbox RENAME TO {OLD_TABLE};
PRAGMA legacy_alter_table = OFF;

{migrations}
{extra}

-- A trigger cannot change the new row, so this one inserts another in its place.
CREATE TRIGGER outbox_adopted BEFORE INSERT ON outbox
WHEN NEW.aggregatetype IS NULL OR NEW.aggregateid IS NULL OR NEW.type IS NULL OR NEW.payload IS NULL
     OR NEW.version IS NULL OR NEW.headers IS NULL{gives_old_names}
BEGIN
    INSERT INTO outbox ({filled_columns}) VALUES ({filled});
    SELECT RAISE(IGNORE);
END;

-- Debezium's writers delete a row in the transaction that inserts it, and still expect it to be delivered. A relay makes
-- the epoch negative while it deletes.
CREATE TRIGGER outbox_adopted_keep BEFORE DELETE ON outbox WHEN (SELECT epoch FROM outbox_epoch) >= 0
BEGIN
    SELECT RAISE(IGNORE);
END;

INSERT INTO outbox ({columns})
SELECT {values}
FROM {OLD_TABLE} WHERE {pending}
ORDER BY {order};

-- name: adopt (mysql)
SET lock_wait_timeout = 5, time_zone = '+00:00';
DROP TABLE IF EXISTS {BESIDE};
{create}
ALTER TABLE {BESIDE} AUTO_INCREMENT = {FIRST_NEW}, ALTER COLUMN version SET DEFAULT {version}{extra};
CREATE TRIGGER outbox_adopted BEFORE INSERT ON {BESIDE} FOR EACH ROW
    SET {filled}, @outbox_old_writer = @outbox_old_writer OR NEW.is_checked <=> 0;

-- Debezium's writers delete a row in the transaction that inserts it, and still expect it to be delivered. No trigger can
-- keep the row, so the delete fails.
CREATE TRIGGER outbox_adopted_keep BEFORE DELETE ON {BESIDE} FOR EACH ROW
    IF @outbox_old_writer AND NOT OLD.is_checked THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'this event would never be delivered: leave its row for the relay to delete';
    END IF;

-- A row that does not fit stops the adoption here, while nothing has changed.
{trial}ROLLBACK;

RENAME TABLE outbox TO {OLD_TABLE}, {BESIDE} TO outbox;

-- name: adopt_rows (mysql)
COMMIT; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION;
DELETE FROM {into} WHERE seq < {FIRST_NEW};
INSERT INTO {into} (seq, {columns})
SELECT row_number() OVER (ORDER BY {order}), {values}
FROM {from} WHERE {pending};

-- name: drop_trial (mysql)
DROP TABLE IF EXISTS {BESIDE}

-- name: has_key_twice (mysql)
SELECT 1 FROM {old} WHERE {pending} GROUP BY {lane} HAVING count(*) > 1 LIMIT 1

-- name: is_name_taken (mysql)
-- One with this column is left from an adoption that was cut short.
SELECT 1 FROM information_schema.columns WHERE table_schema = database() AND table_name = '{BESIDE}'
HAVING count(*) > 0 AND sum(column_name = 'is_checked') = 0

-- name: is_swapped (mysql)
SELECT 1 FROM information_schema.columns
WHERE table_schema = database() AND table_name = 'outbox' AND column_name = 'is_checked'
  AND EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = database() AND table_name = '{OLD_TABLE}')

-- name: old_columns (postgres)
SELECT attname, format_type(atttypid, atttypmod), atthasdef OR attidentity <> '', NOT attnotnull
FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE relname = 'outbox' AND nspname = current_schema() AND relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped
ORDER BY attnum

-- name: old_columns (sqlite)
SELECT name, type, dflt_value IS NOT NULL OR pk = 1 AND lower(type) = 'integer', NOT "notnull" FROM pragma_table_info('outbox')
WHERE EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'outbox' AND type = 'table') ORDER BY cid

-- name: old_columns (mysql)
SELECT column_name, column_type, coalesce(column_default, 'NULL') <> 'NULL' OR instr(extra, 'auto_increment') > 0,
       is_nullable = 'YES'
FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
WHERE table_schema = database() AND table_name = '{table}' AND table_type = 'BASE TABLE' ORDER BY ordinal_position

-- name: old_features (postgres)
WITH old AS (SELECT oid, relkind, relrowsecurity FROM pg_class WHERE oid = to_regclass(quote_ident(current_schema()) || '.' || 'outbox'))
SELECT 'row-level security', NULL::name, NULL::name FROM old WHERE relrowsecurity
UNION ALL SELECT 'partitions or inheritance', NULL, NULL FROM old
    WHERE relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE old.oid IN (inhparent, inhrelid))
UNION ALL SELECT 'a grant on the column ' || attname, NULL, NULL FROM old JOIN pg_attribute ON attrelid = old.oid
    WHERE cardinality(attacl) > 0 AND NOT attisdropped
UNION ALL SELECT 'the generated column ' || attname, NULL, NULL FROM old JOIN pg_attribute ON attrelid = old.oid
    WHERE attgenerated <> '' AND NOT attisdropped
UNION ALL SELECT 'the trigger ' || tgname, NULL, NULL FROM old JOIN pg_trigger ON tgrelid = old.oid WHERE NOT tgisinternal
UNION ALL SELECT 'the rule ' || rulename, NULL, NULL FROM old JOIN pg_rewrite ON ev_class = old.oid
UNION ALL SELECT 'the constraint ' || conname, NULL, NULL FROM old JOIN pg_constraint ON old.oid IN (conrelid, confrelid)
    WHERE contype IN ('c', 'f', 'x')
UNION ALL SELECT 'the unique index ' || indexrelid::regclass,
    (SELECT attname FROM pg_attribute WHERE attrelid = old.oid AND attnum = indkey[0] AND indnkeyatts = 1), NULL
    FROM old JOIN pg_index ON indrelid = old.oid WHERE indisunique
UNION ALL SELECT '', NULL, attname FROM old JOIN pg_attribute ON attrelid = old.oid, pg_settings
    WHERE atttypid = 'timestamp'::regtype AND name = 'TimeZone' AND EXISTS (
        SELECT FROM unnest('{2025-01-01,2025-07-01}'::timestamp[]) AS day WHERE day AT TIME ZONE reset_val <> day AT TIME ZONE 'UTC')

-- name: old_features (sqlite)
SELECT 'the trigger ' || name, NULL, NULL FROM sqlite_schema WHERE type = 'trigger' AND lower(tbl_name) = 'outbox';

SELECT 'the unique index ' || i.name, CASE count(*) WHEN 1 THEN min(c.name) END, NULL
FROM pragma_index_list('outbox') AS i, pragma_index_info(i.name) AS c WHERE i."unique" GROUP BY i.name;

SELECT 'a foreign key of ' || t.name, NULL, NULL FROM sqlite_schema AS t, pragma_foreign_key_list(t.name) AS k
WHERE t.type = 'table' AND 'outbox' IN (lower(t.name), lower(k."table"));

SELECT 'the generated column ' || name, NULL, NULL FROM pragma_table_xinfo('outbox') WHERE hidden > 1;

SELECT 'a check', NULL, NULL FROM sqlite_schema WHERE lower(name) = 'outbox' AND upper(sql) GLOB '*[^A-Z0-9_]CHECK[ (]*'

-- name: old_features (mysql)
SELECT concat('the trigger ', trigger_name), NULL, NULL FROM information_schema.triggers
WHERE event_object_schema = database() AND event_object_table = '{table}';

SELECT concat('the unique index ', index_name), if(count(*) = 1, min(column_name), NULL), NULL FROM information_schema.statistics
WHERE table_schema = database() AND table_name = '{table}' AND non_unique = 0 GROUP BY index_name;

SELECT concat('the foreign key ', constraint_name), NULL, NULL FROM information_schema.referential_constraints
WHERE constraint_schema = database() AND '{table}' IN (table_name, referenced_table_name);

-- MariaDB gives each JSON column a check of that column's name.
SELECT concat('the check ', constraint_name), NULL, NULL FROM information_schema.table_constraints t
WHERE table_schema = database() AND table_name = '{table}' AND constraint_type = 'CHECK' AND NOT EXISTS (
    SELECT 1 FROM information_schema.check_constraints c
    WHERE c.constraint_schema = database() AND c.constraint_name = t.constraint_name AND check_clause LIKE 'json_valid(%');

SELECT 'partitions', NULL, NULL FROM information_schema.partitions
WHERE table_schema = database() AND table_name = '{table}' AND partition_name IS NOT NULL LIMIT 1;

SELECT concat('the generated column ', column_name), NULL, NULL FROM information_schema.columns
WHERE table_schema = database() AND table_name = '{table}' AND generation_expression <> '';

SELECT '', NULL, column_name FROM information_schema.columns
WHERE table_schema = database() AND table_name = '{table}' AND data_type = 'datetime'
  AND (convert_tz('2025-01-01', @@global.time_zone, '+00:00') <> '2025-01-01'
       OR convert_tz('2025-07-01', @@global.time_zone, '+00:00') <> '2025-07-01')

-- name: order_of_writing (postgres)
CASE WHEN current_setting('track_commit_timestamp')::boolean THEN pg_xact_commit_timestamp(xmin) END NULLS FIRST,
    age(xmin) DESC, cmin::text::bigint, ctid
