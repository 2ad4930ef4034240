(SELECT convert_to(o.aggregatetype || '/' || o.aggregateid, 'UTF8') = ANY (ARRAY[{names}])
        OR convert_to(o.aggregatetype, 'UTF8') = ANY (ARRAY[{names}])
 FROM outbox o WHERE o.seq = outbox_queue.seq) IS NOT TRUE
