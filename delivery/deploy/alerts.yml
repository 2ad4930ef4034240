groups:
  - name: outbox
    rules:
      - alert: OutboxDelayed
        expr: max by (job, schema) (outbox_oldest_age_seconds) > 60
        for: 2m
        labels: {severity: page}
        annotations: {summary: "An event has waited over a minute. Run `outbox status`."}
      - alert: OutboxHasNoRelay
        expr: absent(outbox_partitions) or sum by (job, schema) (outbox_partitions) < 64
        for: 2m
        labels: {severity: page}
        annotations: {summary: "Some partitions have no relay. Start one, or check its database connection."}
      - alert: OutboxDeadEvents
        expr: max by (job, schema) (outbox_dead_events) > 0
        labels: {severity: ticket}
        annotations: {summary: "The broker has rejected an event. Run `outbox dead list`."}
      - alert: OutboxProjectionStuck
        expr: max by (job, projection, version) (outbox_projection_failing) == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "A projection keeps failing. Run `outbox status`."}
      - alert: OutboxConsumerHoldsEvents
        expr: max by (job, consumer) (outbox_consumer_oldest_age_seconds) > 300
        labels: {severity: ticket}
        annotations: {summary: "A key has been held for over five minutes. Run `outbox inbox list --consumer {{ $labels.consumer }}`."}
      - alert: OutboxConsumerStalled
        expr: >-
          max by (job, consumer) (outbox_consumer_full) == 1
          or min by (job, consumer) (outbox_consumer_source_up) == 0
          or min by (job, consumer) (outbox_consumer_database_up) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "A consumer takes no events: its parking is full, or its broker or database fails. Its log says which."}
