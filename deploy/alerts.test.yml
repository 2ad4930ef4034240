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
