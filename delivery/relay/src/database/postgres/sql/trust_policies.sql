SELECT WHERE set_config('row_security', (NOT EXISTS (SELECT FROM ({tables}) AS t WHERE fix IS NOT NULL))::text, true) IS NULL;
