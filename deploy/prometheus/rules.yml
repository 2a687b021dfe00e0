# Each alert is about one pipeline, whatever its number of replicas. `namespace` is there on Kubernetes only.
groups:
  - name: casewatch-daemon
    rules:
      - alert: CasewatchDown
        expr: |
          (
            group by (namespace, pipeline) (last_over_time(casewatch_ready[1d]))
            unless on (namespace, pipeline) casewatch_ready == 1
          )
          or absent_over_time(casewatch_ready[1d])
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: 'No replica of {{ or $labels.pipeline "any pipeline" }} is ready, so no case is being watched.'
          runbook: docs/runbook.md#casewatchdown

      - alert: CasewatchReplicaDown
        expr: up{job=~".*casewatch.*"} == 0 or casewatch_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The replica at {{ $labels.instance }} does not answer, or is not ready.
          runbook: docs/runbook.md#casewatchreplicadown

      - alert: CasewatchLagging
        expr: |
          sum by (namespace, pipeline) (casewatch_lag_messages)
          > 100 + 60 * sum by (namespace, pipeline) (rate(casewatch_events_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.pipeline }} is {{ $value | humanize }} messages behind, which is over a minute of work.'
          runbook: docs/runbook.md#casewatchlagging

      - alert: CasewatchInputSilent
        expr: max by (namespace, pipeline) (casewatch_input_silent) == 1
        labels: {severity: warning}
        annotations:
          summary: Events have stopped arriving for {{ $labels.pipeline }}.
          runbook: docs/runbook.md#casewatchinputsilent

      - alert: CasewatchInputExpired
        # The daemon finds this out as it starts, which can be before its first scrape.
        expr: |
          sum by (namespace, pipeline) (
            (casewatch_expired_messages_total unless casewatch_expired_messages_total offset 1h)
            or increase(casewatch_expired_messages_total[1h])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted messages before {{ $labels.pipeline }} had read them.
          runbook: docs/runbook.md#casewatchinputexpired

      - alert: CasewatchDeadLetterSurge
        expr: |
          sum by (namespace, pipeline) (increase(casewatch_dead_letters_total[10m]))
          > 10 + 0.01 * sum by (namespace, pipeline) (increase(casewatch_events_total[10m]))
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.pipeline }} refused about {{ printf "%.0f" $value }} messages in ten minutes.'
          runbook: docs/runbook.md#casewatchdeadlettersurge

      - alert: CasewatchNearCaseLimit
        expr: |
          max by (namespace, pipeline) (
            casewatch_fullest_partition_open_cases / ignoring (limit) casewatch_limit{limit="open_cases"}
          ) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A partition of {{ $labels.pipeline }} is at {{ $value | humanizePercentage }} of limits.open_cases.
          runbook: docs/runbook.md#casewatchnearcaselimit

      - alert: CasewatchNearMemoryBudget
        expr: max by (namespace, pipeline) (casewatch_open_cases_memory_ratio) > 0.75
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Open cases of {{ $labels.pipeline }} take {{ $value | humanizePercentage }} of the memory for them.
          runbook: docs/runbook.md#casewatchnearmemorybudget

      - alert: CasewatchShedding
        expr: |
          sum by (namespace, pipeline) (increase(casewatch_cases_closed_total{closed_by="case-limit"}[10m])) > 0
          or sum by (namespace, pipeline) (delta(casewatch_rule_state_dropped[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.pipeline }} is out of room, and drops open cases or what its rules remember.'
          runbook: docs/runbook.md#casewatchshedding

      - alert: CasewatchTrimFailing
        expr: sum by (namespace, pipeline) (increase(casewatch_trim_failures_total[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.pipeline }} cannot delete old records, so its own topics keep growing.'
          runbook: docs/runbook.md#casewatchtrimfailing

  - name: casewatch-process
    rules:
      - alert: CasewatchIncidentOpen
        expr: sum by (namespace, pipeline, kind) (casewatch_incidents_open) > 0
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.pipeline }} has an open incident of the kind {{ $labels.kind }}.'
          runbook: docs/runbook.md#casewatchincidentopen

      - alert: CasewatchControlUnmatched
        expr: min by (namespace, pipeline, kind, name) (casewatch_unmatched_names) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.name }} of {{ $labels.pipeline }} names what no event has had.
          runbook: docs/runbook.md#casewatchcontrolunmatched

      # At least 20 anomalous cases, and a share of them over twice the usual one plus 5 points. The usual share is
      # taken as 5% until 100 cases have been seen. The second window is for processes that close few cases an hour.
      - alert: CasewatchAnomalySurge
        expr: |
          (
            sum by (namespace, pipeline) (increase(casewatch_cases_anomalous_total[5m])) >= 20
          ) / sum by (namespace, pipeline) (increase(casewatch_cases_scored_total[5m]))
          > 0.05 + 2 * (
            sum by (namespace, pipeline) (increase(casewatch_cases_anomalous_total[1d] offset 15m))
            / (sum by (namespace, pipeline) (increase(casewatch_cases_scored_total[1d] offset 15m)) >= 100)
            or 0.05 * group by (namespace, pipeline) (casewatch_cases_scored_total)
          )
          or
          (
            sum by (namespace, pipeline) (increase(casewatch_cases_anomalous_total[6h])) >= 20
          ) / sum by (namespace, pipeline) (increase(casewatch_cases_scored_total[6h]))
          > 0.05 + 2 * (
            sum by (namespace, pipeline) (increase(casewatch_cases_anomalous_total[7d] offset 6h))
            / (sum by (namespace, pipeline) (increase(casewatch_cases_scored_total[7d] offset 6h)) >= 100)
          )
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the latest cases in {{ $labels.pipeline }} are anomalous.'
          runbook: docs/runbook.md#casewatchanomalysurge

      - alert: CasewatchDrift
        expr: sum by (namespace, pipeline) (increase(casewatch_alerts_total{type="drift"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: The process that {{ $labels.pipeline }} watches has changed.
          runbook: docs/runbook.md#casewatchdrift

      - alert: CasewatchModelStale
        expr: |
          max by (namespace, pipeline) (casewatch_model_age_seconds) > 7 * 86400
          and min by (namespace, pipeline) (casewatch_model_refreshing) == 1
          and sum by (namespace, pipeline) (increase(casewatch_cases_scored_total[7d]))
            > max by (namespace, pipeline) (casewatch_model_training_cases)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The model of {{ $labels.pipeline }} has not been replaced for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#casewatchmodelstale

      - alert: CasewatchDiscoveryFailing
        expr: |
          sum by (namespace, pipeline) (increase(casewatch_discoveries_total{outcome="failed"}[6h])) > 1.5
          unless sum by (namespace, pipeline) (increase(casewatch_discoveries_total{outcome!="failed"}[6h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Every recent attempt to discover a model for {{ $labels.pipeline }} has failed.
          runbook: docs/runbook.md#casewatchdiscoveryfailing
