SELECT (clock_timestamp() - $1::float8 * interval '1 second')::text
