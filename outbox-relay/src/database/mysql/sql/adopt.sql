SET lock_wait_timeout = 5, time_zone = '+00:00';
DROP TABLE IF EXISTS {BESIDE};
{create}
ALTER TABLE {BESIDE} AUTO_INCREMENT = {FIRST_NEW}, ALTER COLUMN version SET DEFAULT {version}{extra};
{trigger}
-- A row that does not fit stops the adoption here, while nothing has changed.
{trial}ROLLBACK;

RENAME TABLE outbox TO {OLD_TABLE}, {BESIDE} TO outbox;
