# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy entity and a stopped one raise nothing
    interval: 1m
    input_series:
      - {series: 'rootstream_status_readable', values: 1+0x40}
      - {series: 'rootstream_entity_state{pipeline="shop",entity="orders",state="RUNNING"}', values: 1+0x40}
      - {series: 'rootstream_entity_state{pipeline="shop",entity="orders",state="FAILED"}', values: 0+0x40}
      - {series: 'rootstream_entity_state{pipeline="shop",entity="orders",state="DEGRADED"}', values: 0+0x30 1 1 0+0x7}
      - {series: 'rootstream_lag_seconds{pipeline="shop",entity="orders"}', values: 2+0x40}
      - {series: 'rootstream_retention_left_seconds{pipeline="shop",entity="orders"}', values: 259200+0x40}
      - {series: 'rootstream_source_retained_bytes{pipeline="shop",entity="orders"}', values: 1000000+0x40}
      - {series: 'rootstream_skipped_roots{pipeline="shop",entity="orders"}', values: 0+0x40}
      - {series: 'rootstream_redeliveries_total{pipeline="shop",entity="orders",service="writer"}', values: 0+0x20 4+0x19}
      - {series: 'rootstream_entity_state{pipeline="shop",entity="old",state="STOPPED"}', values: 1+0x40}
      - {series: 'rootstream_lag_seconds{pipeline="shop",entity="old"}', values: 9000+60x40}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: each trouble raises its alert, once for two replicas of control
    interval: 1m
    input_series:
      - {series: 'rootstream_status_readable', values: 0+0x40}
      - {series: 'rootstream_entity_state{instance="a",pipeline="shop",entity="orders",state="HELD"}', values: 1+0x40}
      - {series: 'rootstream_entity_state{instance="b",pipeline="shop",entity="orders",state="HELD"}', values: 1+0x40}
      - {series: 'rootstream_entity_state{pipeline="shop",entity="orders",state="STOPPED"}', values: 0+0x40}
      - {series: 'rootstream_entity_state{pipeline="shop",entity="customers",state="DEGRADED"}', values: 1+0x40}
      - {series: 'rootstream_lag_seconds{pipeline="shop",entity="orders"}', values: 0+60x40}
      - {series: 'rootstream_retention_left_seconds{pipeline="shop",entity="orders"}', values: 43800-60x40}
      - {series: 'rootstream_source_retained_bytes{pipeline="shop",entity="orders"}', values: 3000000000+0x40}
      - {series: 'rootstream_skipped_roots{pipeline="shop",entity="orders"}', values: 1+0x40}
      - {series: 'rootstream_redeliveries_total{pipeline="shop",entity="orders",service="writer"}', values: 0+2x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RootstreamBlind"}', value: 1}
          - {labels: '{alertname="RootstreamEntityNeedsAPerson"}', value: 1}
          - {labels: '{alertname="RootstreamEntityDegraded"}', value: 1}
          - {labels: '{alertname="RootstreamLagHigh"}', value: 1}
          - {labels: '{alertname="RootstreamRetentionRunningOut"}', value: 1}
          - {labels: '{alertname="RootstreamSourceLogRetained"}', value: 1}
          - {labels: '{alertname="RootstreamRootsSkipped"}', value: 1}
          - {labels: '{alertname="RootstreamRedeliveries"}', value: 1}
