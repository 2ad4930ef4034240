reason IS NOT NULL
