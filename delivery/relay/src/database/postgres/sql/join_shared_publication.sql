-- Gives the statement, if it is needed.
SELECT format('ALTER PUBLICATION outbox_tenants ADD TABLE %I.outbox_queue;', current_schema())
WHERE NOT EXISTS (SELECT FROM pg_publication p JOIN pg_publication_rel r ON prpubid = p.oid
                  WHERE pubname = 'outbox_tenants' AND prrelid = 'outbox_queue'::regclass)
