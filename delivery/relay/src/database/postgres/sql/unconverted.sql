SET LOCAL client_encoding = 'SQL_ASCII';
