aggregatetype || '/' || aggregateid NOT IN ({names}) AND aggregatetype NOT IN ({names})
