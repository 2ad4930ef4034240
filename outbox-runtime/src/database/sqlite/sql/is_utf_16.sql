SELECT '' WHERE length(CAST('a' AS blob)) > 1
