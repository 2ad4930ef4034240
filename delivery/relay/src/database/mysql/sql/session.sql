-- The connection never goes back to a pool, so these last.
SET NAMES utf8mb4 COLLATE utf8mb4_bin;
SET SESSION time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES', autocommit = 1, completion_type = 'NO_CHAIN',
    sql_safe_updates = 0, sql_big_selects = 1, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615,
    max_sort_length = 2048, @outbox_old_writer = NULL
    -- MariaDB turns a long list into a join, and may then scan the table.
    /*M! , in_predicate_conversion_threshold = 0 */
