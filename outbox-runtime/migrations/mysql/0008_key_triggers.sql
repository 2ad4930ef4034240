-- Makes every insert lock its key, from any language and with no further privilege. With a binlog, a user without SUPER
-- can run this file only while log_bin_trust_function_creators is on. Without this file, only `enqueue` locks its keys.
-- Each body is one statement, so that a client needs no other delimiter.

-- The row takes its number after this. A relay marks scheduled events with 2, so that it waits for no writer.
CREATE TRIGGER IF NOT EXISTS outbox_key_lock BEFORE INSERT ON outbox FOR EACH ROW
    INSERT INTO outbox_key_locks (key_hash)
    SELECT unhex(left(sha2(concat(NEW.aggregatetype, '/', NEW.aggregateid), 256), 32)) FROM DUAL WHERE NOT NEW.is_checked <=> 2
    ON DUPLICATE KEY UPDATE last_seq = last_seq;

-- A statement with several rows reserves their numbers at the first. If it then gets a key after a writer that took a
-- higher number meanwhile, it fails the lock table's check. An older `last_seq` may be from before a TRUNCATE.
CREATE TRIGGER IF NOT EXISTS outbox_key_order AFTER INSERT ON outbox FOR EACH ROW
    UPDATE outbox_key_locks
    SET was_overtaken = last_seq > NEW.seq AND locked_at >= utc_timestamp(6), last_seq = NEW.seq,
        locked_at = utc_timestamp(6) + INTERVAL timestampdiff(MICROSECOND, now(6), sysdate(6)) MICROSECOND
    WHERE key_hash = if(NEW.is_checked = 2, NULL, unhex(left(sha2(concat(NEW.aggregatetype, '/', NEW.aggregateid), 256), 32)));

-- `enqueue` gives null here, which the table refuses unless these triggers exist. It then takes the lock by itself.
CREATE TRIGGER IF NOT EXISTS outbox_key_is_locked BEFORE INSERT ON outbox FOR EACH ROW
    SET NEW.is_checked = coalesce(NEW.is_checked, true);

INSERT IGNORE INTO outbox_additive_migrations (version) VALUES (8);
