# Every replica of control reports the same gauges, hence the max and the min.
groups:
  - name: rootstream
    rules:
      - alert: RootstreamBlind
        expr: absent(rootstream_status_readable == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No control can report the entities' status, so the other alerts are silent.
          action: Check control and NATS.

      - alert: RootstreamEntityNeedsAPerson
        expr: max by (pipeline, entity, state) (rootstream_entity_state{state=~"FAILED|HELD"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.entity }} is {{ $labels.state }}."
          action: Run `rootstream status` for the error and its hint.

      - alert: RootstreamEntityDegraded
        expr: max by (pipeline, entity) (rootstream_entity_state{state="DEGRADED"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.entity }} has been retrying for 10 minutes."
          action: Run `rootstream status` for the error and its hint.

      - alert: RootstreamLagHigh
        expr: >-
          max by (pipeline, entity) (rootstream_lag_seconds) > 300
          unless on (pipeline, entity) rootstream_entity_state{state="STOPPED"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.entity }} is more than 5 minutes behind."
          action: The last queue that is full shows the slow stage.

      - alert: RootstreamRetentionRunningOut
        expr: min by (pipeline, entity) (rootstream_retention_left_seconds) < 12 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The source may clean up unread changes of {{ $labels.pipeline }}/{{ $labels.entity }} within 12 hours."
          action: Get the entity running and caught up, or lengthen the source's retention.

      - alert: RootstreamSourceLogRetained
        expr: max by (pipeline, entity) (rootstream_source_retained_bytes) > 2 * 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The source keeps more than 2 GiB of log for {{ $labels.pipeline }}/{{ $labels.entity }}."
          action: Get the entity running and caught up, or delete it.

      - alert: RootstreamRootsSkipped
        expr: max by (pipeline, entity) (rootstream_skipped_roots) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Documents of {{ $labels.pipeline }}/{{ $labels.entity }} are missing or old."
          action: Run `rootstream skipped`, and mend the rows.

      - alert: RootstreamRedeliveries
        expr: sum by (service) (increase(rootstream_redeliveries_total[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Replicas of {{ $labels.service }} keep losing their work."
          action: Look for restarts and for a lack of memory or CPU, or raise --ack-wait.
