-- The server gives up when the relay does.
SET innodb_lock_wait_timeout = {patience}, lock_wait_timeout = {patience}
    /*!80000 , max_execution_time = {seconds}000 */ /*M! , max_statement_time = {seconds} */;
