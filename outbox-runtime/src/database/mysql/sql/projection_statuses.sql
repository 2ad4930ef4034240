-- The event store does not run here.
SELECT '', '', '', '', '' FROM DUAL WHERE false
