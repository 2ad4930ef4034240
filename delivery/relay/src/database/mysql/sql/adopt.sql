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
