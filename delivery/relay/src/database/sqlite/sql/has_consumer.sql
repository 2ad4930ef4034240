SELECT 1 WHERE EXISTS (SELECT 1 FROM outbox_inbox_parked WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox_leases WHERE consumer = {consumer})
    OR EXISTS (SELECT 1 FROM outbox_inbox_types WHERE consumer = {consumer})
