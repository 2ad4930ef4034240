{column} = '{id}'
