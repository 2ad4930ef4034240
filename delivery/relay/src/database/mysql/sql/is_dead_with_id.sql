reason IS NOT NULL AND lower(id) IN ({ids})
