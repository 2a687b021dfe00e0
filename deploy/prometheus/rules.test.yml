# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a pipeline is down only when all its replicas are
    interval: 1m
    input_series:
      - {series: 'casewatch_ready{pipeline="gone", instance="1"}', values: 1x5 stale}
      - {series: 'casewatch_ready{pipeline="restoring", instance="1"}', values: 1x5 0x20}
      - {series: 'casewatch_ready{pipeline="half", instance="1"}', values: 1x5 stale}
      - {series: 'casewatch_ready{pipeline="half", instance="2"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 7m, alertname: CasewatchDown, exp_alerts: []}
      - eval_time: 15m
        alertname: CasewatchDown
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: gone}
            exp_annotations:
              summary: No replica of gone is ready, so no case is being watched.
              runbook: docs/runbook.md#casewatchdown
          - exp_labels: {severity: critical, pipeline: restoring}
            exp_annotations:
              summary: No replica of restoring is ready, so no case is being watched.
              runbook: docs/runbook.md#casewatchdown

  - name: a daemon that never started is down
    interval: 1m
    input_series:
      - {series: 'up{job="casewatch", instance="1"}', values: 0x20}
    alert_rule_test:
      - eval_time: 5m
        alertname: CasewatchDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of any pipeline is ready, so no case is being watched.
              runbook: docs/runbook.md#casewatchdown

  - name: a replica that stays away is reported, and a restart is not
    interval: 1m
    input_series:
      - {series: 'up{job="casewatch", instance="a"}', values: 0x20}
      - {series: 'up{job="casewatch", instance="b"}', values: 0x4 1x15}
      - {series: 'up{job="other", instance="c"}', values: 0x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: CasewatchReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: casewatch, instance: a}
            exp_annotations:
              summary: The replica at a does not answer, or is not ready.
              runbook: docs/runbook.md#casewatchreplicadown

  - name: lag is weighed against throughput, over all replicas
    interval: 1m
    input_series:
      - {series: 'casewatch_lag_messages{pipeline="slow", instance="1"}', values: 500x20}
      - {series: 'casewatch_lag_messages{pipeline="slow", instance="2"}', values: 500x20}
      - {series: 'casewatch_events_total{pipeline="slow", instance="1"}', values: 0+600x20}
      - {series: 'casewatch_lag_messages{pipeline="fast", instance="1"}', values: 50000x20}
      - {series: 'casewatch_events_total{pipeline="fast", instance="1"}', values: 0+6000000x20}
    alert_rule_test:
      - {eval_time: 3m, alertname: CasewatchLagging, exp_alerts: []}
      - eval_time: 15m
        alertname: CasewatchLagging
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: slow}
            exp_annotations:
              summary: slow is 1k messages behind, which is over a minute of work.
              runbook: docs/runbook.md#casewatchlagging

  - name: the leader reports a silent input
    interval: 1m
    input_series:
      - {series: 'casewatch_input_silent{pipeline="claims", instance="1"}', values: 0x4 1x5}
      - {series: 'casewatch_input_silent{pipeline="claims", instance="2"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: CasewatchInputSilent, exp_alerts: []}
      - eval_time: 8m
        alertname: CasewatchInputSilent
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: claims}
            exp_annotations:
              summary: Events have stopped arriving for claims.
              runbook: docs/runbook.md#casewatchinputsilent

  - name: expired input is reported even if it was found before the first scrape
    interval: 1m
    input_series:
      - {series: 'casewatch_expired_messages_total{pipeline="claims", instance="1"}', values: 500x90}
      - {series: 'casewatch_expired_messages_total{pipeline="whole", instance="1"}', values: 0x90}
    alert_rule_test:
      - eval_time: 5m
        alertname: CasewatchInputExpired
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: claims}
            exp_annotations:
              summary: Kafka deleted messages before claims had read them.
              runbook: docs/runbook.md#casewatchinputexpired
      - {eval_time: 80m, alertname: CasewatchInputExpired, exp_alerts: []}

  - name: dead letters surge above one message in a hundred
    interval: 1m
    input_series:
      - {series: 'casewatch_dead_letters_total{pipeline="broken", instance="1", cause="timestamp"}', values: 0+50x20}
      - {series: 'casewatch_events_total{pipeline="broken", instance="1"}', values: 0+1000x20}
      - {series: 'casewatch_dead_letters_total{pipeline="trickle", instance="1", cause="timestamp"}', values: 0+5x20}
      - {series: 'casewatch_events_total{pipeline="trickle", instance="1"}', values: 0+1000x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: CasewatchDeadLetterSurge
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: broken}
            exp_annotations:
              summary: broken refused about 500 messages in ten minutes.
              runbook: docs/runbook.md#casewatchdeadlettersurge

  - name: the fullest partition is compared with the limit
    interval: 1m
    input_series:
      - {series: 'casewatch_fullest_partition_open_cases{pipeline="claims", instance="1"}', values: 500x10 950x20}
      - {series: 'casewatch_limit{pipeline="claims", instance="1", limit="open_cases"}', values: 1000x31}
      - {series: 'casewatch_limit{pipeline="claims", instance="1", limit="nesting"}', values: 16x31}
    alert_rule_test:
      - {eval_time: 15m, alertname: CasewatchNearCaseLimit, exp_alerts: []}
      - eval_time: 25m
        alertname: CasewatchNearCaseLimit
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: claims}
            exp_annotations:
              summary: A partition of claims is at 95% of limits.open_cases.
              runbook: docs/runbook.md#casewatchnearcaselimit

  - name: a surge is measured against the pipeline's own usual share
    interval: 1m
    input_series:
      - {series: 'casewatch_cases_scored_total{pipeline="claims", instance="1"}', values: 0+100x80}
      - {series: 'casewatch_cases_anomalous_total{pipeline="claims", instance="1"}', values: 0+5x60 340+40x19}
      - {series: 'casewatch_cases_scored_total{pipeline="messy", instance="1"}', values: 0+100x80}
      - {series: 'casewatch_cases_anomalous_total{pipeline="messy", instance="1"}', values: 0+40x80}
      - {series: 'casewatch_cases_scored_total{pipeline="tiny", instance="1"}', values: 0+2x80}
      - {series: 'casewatch_cases_anomalous_total{pipeline="tiny", instance="1"}', values: 0x60 1+1x19}
    alert_rule_test:
      - {eval_time: 55m, alertname: CasewatchAnomalySurge, exp_alerts: []}
      - eval_time: 70m
        alertname: CasewatchAnomalySurge
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: claims}
            exp_annotations:
              summary: 40% of the latest cases in claims are anomalous.
              runbook: docs/runbook.md#casewatchanomalysurge

  - name: a slow process has its surge found over hours
    interval: 5m
    input_series:
      - {series: 'casewatch_cases_scored_total{pipeline="permits", instance="1"}', values: 0+1x200}
      - {series: 'casewatch_cases_anomalous_total{pipeline="permits", instance="1"}', values: 0x120 0.5+0.5x79}
    alert_rule_test:
      - {eval_time: 10h, alertname: CasewatchAnomalySurge, exp_alerts: []}
      - eval_time: 16h30m
        alertname: CasewatchAnomalySurge
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: permits}
            exp_annotations:
              summary: 50% of the latest cases in permits are anomalous.
              runbook: docs/runbook.md#casewatchanomalysurge

  - name: drift shows for an hour
    interval: 1m
    input_series:
      - {series: 'casewatch_alerts_total{pipeline="claims", instance="1", type="drift", kind="none"}', values: 0x9 1x80}
      - {series: 'casewatch_alerts_total{pipeline="other", instance="1", type="anomalous", kind="skip"}', values: 0+1x90}
    alert_rule_test:
      - {eval_time: 5m, alertname: CasewatchDrift, exp_alerts: []}
      - eval_time: 15m
        alertname: CasewatchDrift
        exp_alerts:
          - exp_labels: {severity: info, pipeline: claims}
            exp_annotations:
              summary: The process that claims watches has changed.
              runbook: docs/runbook.md#casewatchdrift
      - {eval_time: 80m, alertname: CasewatchDrift, exp_alerts: []}

  - name: an old model is stale unless it is pinned or few cases have closed since
    interval: 1m
    input_series:
      - {series: 'casewatch_model_age_seconds{pipeline="claims", instance="1"}', values: 691200x90}
      - {series: 'casewatch_model_refreshing{pipeline="claims", instance="1"}', values: 1x90}
      - {series: 'casewatch_model_training_cases{pipeline="claims", instance="1"}', values: 1000x90}
      - {series: 'casewatch_cases_scored_total{pipeline="claims", instance="1"}', values: 0+100x90}
      - {series: 'casewatch_model_age_seconds{pipeline="pinned", instance="1"}', values: 691200x90}
      - {series: 'casewatch_model_refreshing{pipeline="pinned", instance="1"}', values: 0x90}
      - {series: 'casewatch_model_training_cases{pipeline="pinned", instance="1"}', values: 1000x90}
      - {series: 'casewatch_cases_scored_total{pipeline="pinned", instance="1"}', values: 0+100x90}
      - {series: 'casewatch_model_age_seconds{pipeline="quiet", instance="1"}', values: 691200x90}
      - {series: 'casewatch_model_refreshing{pipeline="quiet", instance="1"}', values: 1x90}
      - {series: 'casewatch_model_training_cases{pipeline="quiet", instance="1"}', values: 1000x90}
      - {series: 'casewatch_cases_scored_total{pipeline="quiet", instance="1"}', values: 0+1x90}
    alert_rule_test:
      - {eval_time: 30m, alertname: CasewatchModelStale, exp_alerts: []}
      - eval_time: 85m
        alertname: CasewatchModelStale
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: claims}
            exp_annotations:
              summary: The model of claims has not been replaced for 8d 0h 0m 0s.
              runbook: docs/runbook.md#casewatchmodelstale

  - name: discovery is failing when no attempt gets through
    interval: 1m
    input_series:
      - {series: 'casewatch_discoveries_total{pipeline="claims", instance="1", outcome="failed"}', values: 0x9 1x9 2x20}
      - {series: 'casewatch_discoveries_total{pipeline="claims", instance="1", outcome="adopted"}', values: 3x40}
      - {series: 'casewatch_discoveries_total{pipeline="mended", instance="1", outcome="failed"}', values: 0x9 1x9 2x20}
      - {series: 'casewatch_discoveries_total{pipeline="mended", instance="1", outcome="adopted"}', values: 0x24 1x15}
    alert_rule_test:
      - {eval_time: 15m, alertname: CasewatchDiscoveryFailing, exp_alerts: []}
      - eval_time: 30m
        alertname: CasewatchDiscoveryFailing
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: claims}
            exp_annotations:
              summary: Every recent attempt to discover a model for claims has failed.
              runbook: docs/runbook.md#casewatchdiscoveryfailing

  - name: each replica is compared with its own memory budget, and shedding is told at once
    interval: 1m
    input_series:
      - {series: 'casewatch_open_cases_memory_ratio{pipeline="claims", instance="1"}', values: 0.1x10 0.8x20}
      - {series: 'casewatch_open_cases_memory_ratio{pipeline="claims", instance="2"}', values: 0.1x31}
      - {series: 'casewatch_cases_closed_total{pipeline="claims", closed_by="end"}', values: 0+9x31}
      - {series: 'casewatch_cases_closed_total{pipeline="claims", closed_by="case-limit"}', values: 0x20 5+5x10}
      - {series: 'casewatch_rule_state_dropped{pipeline="audit", what="unique"}', values: 7x2 9x28}
    alert_rule_test:
      - {eval_time: 15m, alertname: CasewatchNearMemoryBudget, exp_alerts: []}
      - {eval_time: 15m, alertname: CasewatchShedding, exp_alerts: []}
      - eval_time: 25m
        alertname: CasewatchNearMemoryBudget
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: claims}
            exp_annotations:
              summary: Open cases of claims take 80% of the memory for them.
              runbook: docs/runbook.md#casewatchnearmemorybudget
      - eval_time: 5m
        alertname: CasewatchShedding
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: audit}
            exp_annotations:
              summary: audit is out of room, and drops open cases or what its rules remember.
              runbook: docs/runbook.md#casewatchshedding
      - eval_time: 22m
        alertname: CasewatchShedding
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: claims}
            exp_annotations:
              summary: claims is out of room, and drops open cases or what its rules remember.
              runbook: docs/runbook.md#casewatchshedding

  - name: trimming that keeps failing is reported, and one failure is not
    interval: 1m
    input_series:
      - {series: 'casewatch_trim_failures_total{pipeline="stuck"}', values: 0+1x80}
      - {series: 'casewatch_trim_failures_total{pipeline="once"}', values: 0x2 1x78}
    alert_rule_test:
      - eval_time: 70m
        alertname: CasewatchTrimFailing
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: stuck}
            exp_annotations:
              summary: stuck cannot delete old records, so its own topics keep growing.
              runbook: docs/runbook.md#casewatchtrimfailing

  - name: an incident fires while it is open
    interval: 1m
    input_series:
      - {series: 'casewatch_incidents_open{pipeline="orders", kind="waiting"}', values: 0x2 1x3 0x5}
      - {series: 'casewatch_incidents_open{pipeline="orders", kind="slower"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 10m, alertname: CasewatchIncidentOpen, exp_alerts: []}
      - eval_time: 4m
        alertname: CasewatchIncidentOpen
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: orders, kind: waiting}
            exp_annotations:
              summary: orders has an open incident of the kind waiting.
              runbook: docs/runbook.md#casewatchincidentopen

  - name: a control is unmatched only if no replica has matched it
    interval: 1m
    input_series:
      - {series: 'casewatch_unmatched_names{pipeline="audit", instance="1", kind="rule", name="typo"}', values: 1x70}
      - {series: 'casewatch_unmatched_names{pipeline="audit", instance="1", kind="rule", name="rare"}', values: 1x70}
      - {series: 'casewatch_unmatched_names{pipeline="audit", instance="2", kind="rule", name="rare"}', values: 0x70}
    alert_rule_test:
      - eval_time: 65m
        alertname: CasewatchControlUnmatched
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: audit, kind: rule, name: typo}
            exp_annotations:
              summary: The rule typo of audit names what no event has had.
              runbook: docs/runbook.md#casewatchcontrolunmatched
