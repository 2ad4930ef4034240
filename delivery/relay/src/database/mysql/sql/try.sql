-- The server checks the privileges as it prepares a statement. This one never runs.
PREPARE outbox_try FROM '{statement}'; DEALLOCATE PREPARE outbox_try;
