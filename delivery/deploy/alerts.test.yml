rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'outbox_oldest_age_seconds{job="shop"}', values: "0+60x10"}
      - {series: 'outbox_partitions{job="shop", instance="a"}', values: "32x10"}
      - {series: 'outbox_partitions{job="shop", instance="b"}', values: "32x4 stale"}
    alert_rule_test:
      - {eval_time: 3m, alertname: OutboxDelayed}
      - {eval_time: 4m, alertname: OutboxHasNoRelay}
      - eval_time: 5m
        alertname: OutboxDelayed
        exp_alerts:
          - exp_labels: {job: shop, severity: page}
            exp_annotations: {summary: "An event has waited over a minute. Run `outbox status`."}
      - eval_time: 9m
        alertname: OutboxHasNoRelay
        exp_alerts:
          - exp_labels: {job: shop, severity: page}
            exp_annotations: {summary: "Some partitions have no relay. Start one, or check its database connection."}
  - interval: 1m
    input_series:
      - {series: 'outbox_consumer_oldest_age_seconds{job="shop", consumer="invoicing", instance="a"}', values: "0+60x7 0"}
      - {series: 'outbox_consumer_oldest_age_seconds{job="shop", consumer="invoicing", instance="b"}', values: "0+60x7 0"}
      - {series: 'outbox_consumer_oldest_age_seconds{job="shop", consumer="mailing"}', values: "1x8"}
      - {series: 'outbox_consumer_full{job="shop", consumer="invoicing"}', values: "1x3 0x20"}
      - {series: 'outbox_consumer_source_up{job="shop", consumer="invoicing"}', values: "1x5 0x3 1x14"}
      - {series: 'outbox_consumer_database_up{job="shop", consumer="invoicing"}', values: "1x11 0x3 1x8"}
    alert_rule_test:
      - {eval_time: 5m, alertname: OutboxConsumerHoldsEvents}
      - eval_time: 6m
        alertname: OutboxConsumerHoldsEvents
        exp_alerts:
          - exp_labels: {job: shop, consumer: invoicing, severity: ticket}
            exp_annotations: {summary: "A key has been held for over five minutes. Run `outbox inbox list --consumer invoicing`."}
      - {eval_time: 8m, alertname: OutboxConsumerHoldsEvents}
      - {eval_time: 1m, alertname: OutboxConsumerStalled}
      - eval_time: 2m
        alertname: OutboxConsumerStalled
        exp_alerts: &stalled
          - exp_labels: {job: shop, consumer: invoicing, severity: page}
            exp_annotations: {summary: "A consumer takes no events: its parking is full, or its broker or database fails. Its log says which."}
      - {eval_time: 5m, alertname: OutboxConsumerStalled}
      - {eval_time: 8m, alertname: OutboxConsumerStalled, exp_alerts: *stalled}
      - {eval_time: 14m, alertname: OutboxConsumerStalled, exp_alerts: *stalled}
