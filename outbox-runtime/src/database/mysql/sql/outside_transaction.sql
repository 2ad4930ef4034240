-- The server refuses this inside a transaction, and commits nothing.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED
