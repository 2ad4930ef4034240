(convert_to(o.aggregatetype || '/' || o.aggregateid, 'UTF8') = ANY (ARRAY[{names}])
 OR convert_to(o.aggregatetype, 'UTF8') = ANY (ARRAY[{names}]))
