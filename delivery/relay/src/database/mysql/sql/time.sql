concat(trim(TRAILING '.' FROM trim(TRAILING '0' FROM CAST({column} AS char))), '+00')
