-- One with this column is left from an adoption that was cut short.
SELECT 1 FROM information_schema.columns WHERE table_schema = database() AND table_name = '{BESIDE}'
HAVING count(*) > 0 AND sum(column_name = 'is_checked') = 0
