RELEASE outbox_claim;
SAVEPOINT outbox_claim
