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
