SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {timeout}; SET LOCAL jit = off;
SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';
-- A query that a policy would filter then fails.
SET LOCAL row_security = off;
