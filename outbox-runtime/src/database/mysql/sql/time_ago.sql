SELECT CAST(utc_timestamp(6) - INTERVAL CAST(? AS decimal(20, 3)) * 1000000 MICROSECOND AS char)
