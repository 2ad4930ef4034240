lower({column}) = '{id}'
