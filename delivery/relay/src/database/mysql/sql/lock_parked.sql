-- Waits for other changes to what is parked.
UPDATE outbox_epoch SET epoch = epoch;
