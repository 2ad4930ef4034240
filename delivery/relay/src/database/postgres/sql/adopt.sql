SET LOCAL lock_timeout = '5s';
ALTER TABLE outbox RENAME TO {OLD_TABLE};

{migrations}
ALTER TABLE outbox ALTER COLUMN version SET DEFAULT {version}{extra};

-- It runs before outbox_check, by its name.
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
