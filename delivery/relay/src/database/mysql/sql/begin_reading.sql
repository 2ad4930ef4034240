-- One snapshot for all the statements. A plain SELECT takes no lock.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY;
