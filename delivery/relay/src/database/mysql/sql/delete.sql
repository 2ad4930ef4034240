-- Without the hint, the server scans a small table, and waits at the rows of open writers.
-- A number may have been given out again. The ids make sure that only ours go.
DELETE o FROM {selected};
