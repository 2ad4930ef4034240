-- An adopted table lets a row be deleted only while the epoch is negative.
UPDATE outbox_epoch SET epoch = ~epoch;
DELETE FROM outbox WHERE {selected};
UPDATE outbox_epoch SET epoch = ~epoch;
