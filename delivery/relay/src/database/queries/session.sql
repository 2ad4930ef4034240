-- name: be_impatient (postgres)
-- Other tenants wait for this connection.
SET LOCAL lock_timeout = '250ms';

-- name: begin (postgres)
SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {timeout}; SET LOCAL jit = off;
SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO';
-- A query that a policy would filter then fails.
SET LOCAL row_security = off;

-- name: begin_migration (postgres)
BEGIN ISOLATION LEVEL READ COMMITTED;

-- name: begin_reading (mysql)
-- One snapshot for all the statements. A plain SELECT takes no lock.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY;

-- name: begin_writing (mysql)
-- No gap is locked, and INSERT … SELECT reads a snapshot.
SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION;

-- name: commit (mysql)
;
COMMIT

-- name: enter_schema (postgres)
SET LOCAL search_path = {schema};

-- name: grantee (mysql)
SELECT database(), current_user()

-- name: is_unread (mysql)
(seq > {after} OR {is_in_gap})
AND if(seq > {after}, true, {is_wanted})

-- name: limits (mysql)
-- The server gives up when the relay does.
SET innodb_lock_wait_timeout = {patience}, lock_wait_timeout = {patience}
    /*!80000 , max_execution_time = {seconds}000 */ /*M! , max_statement_time = {seconds} */;

-- name: page (postgres)
-- It ends with the event that takes the payloads and headers to so many bytes.
SELECT {number}, {columns} FROM {table} WHERE {condition} ORDER BY {key}
LIMIT (SELECT count(*) FROM (
    SELECT sum(bytes) OVER (ORDER BY {key} ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
        SELECT {key}, octet_length(payload::text) + octet_length(headers::text) AS bytes
        FROM {table} WHERE {condition} ORDER BY {key} LIMIT {events}
    ) AS measured
) AS summed WHERE earlier < {bytes})

-- name: page (sqlite)
-- It ends with the event that takes the payloads and headers to so many bytes.
SELECT {number}, {columns} FROM {table} WHERE {condition} ORDER BY {key}
LIMIT (SELECT count(*) FROM (
    SELECT sum(bytes) OVER (ORDER BY {key} ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
        SELECT {key}, length(CAST(payload AS blob)) + length(CAST(headers AS blob)) AS bytes
        FROM {table} WHERE {condition} ORDER BY {key} LIMIT {events}
    ) AS measured
) AS summed WHERE earlier < {bytes})

-- name: page (mysql)
-- It ends with the event that takes the payloads and headers to so many bytes.
SELECT {number}, {columns} FROM (
    SELECT place, sum(bytes) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) - bytes AS earlier FROM (
        SELECT {key} AS place, length(payload) + length(headers) AS bytes
        FROM {table} WHERE {condition} ORDER BY {key} LIMIT {events}
    ) AS measured
) AS summed
STRAIGHT_JOIN {table} ON {key} = place WHERE earlier < {bytes} ORDER BY place

-- name: plan_by_index (postgres)
-- The statistics of a queue are always wrong, so the planner gets no choice.
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;

-- name: plan_by_table (postgres)
SET LOCAL enable_nestloop = off;

-- name: policy_applies (postgres)
EXISTS (SELECT FROM unnest(polroles) AS role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)

-- name: repair_sequences (postgres)
SELECT outbox_repair_sequences()

-- name: session (mysql)
-- The connection never goes back to a pool, so these last.
SET NAMES utf8mb4 COLLATE utf8mb4_bin;
SET SESSION time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, completion_type = 'NO_CHAIN',
    sql_safe_updates = 0, sql_big_selects = 1, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615,
    max_sort_length = 2048, @outbox_old_writer = NULL
    -- MariaDB turns a long list into a join, and may then scan the table.
    /*M! , in_predicate_conversion_threshold = 0 */

-- name: snapshot (postgres)
SELECT pg_current_snapshot();

-- name: time (sqlite)
-- A stored time as RFC 3339. strftime reads every form that the table allows, also February 31, but keeps only
-- milliseconds.
iif({column} GLOB strftime('%Y-%m-%dT%H:%M:%S', julianday(substr({column}, 1, 19))) || '.*[0-9]Z', {column},
    strftime('%Y-%m-%dT%H:%M:%fZ', julianday({column})))

-- name: time (mysql)
concat(trim(TRAILING '.' FROM trim(TRAILING '0' FROM CAST({column} AS char))), '+00')

-- name: trust_policies (postgres)
SELECT WHERE set_config('row_security', (NOT EXISTS (SELECT FROM ({tables}) AS t WHERE fix IS NOT NULL))::text, true) IS NULL;

-- name: try (mysql)
-- The server checks the privileges as it prepares a statement. This one never runs.
PREPARE outbox_try FROM '{statement}'; DEALLOCATE PREPARE outbox_try;

-- name: unconverted (postgres)
SET LOCAL client_encoding = 'SQL_ASCII';
