# Alerts show in Alertmanager's own page. To be notified, give a receiver an email, chat or paging integration.
route:
  receiver: operators
  group_by: [alertname, namespace, pipeline]
  routes:
    - receiver: process-owners
      matchers: ['alertname =~ "Casewatch(Case.*|Incident.*|ControlUnmatched|AnomalySurge|Drift|ProcessDrift)"']

receivers:
  - name: operators
  - name: process-owners

inhibit_rules:
  - source_matchers: ['alertname = "CasewatchDown"']
    target_matchers: ['alertname =~ "Casewatch(Lagging|InputSilent|ModelStale)"']
    equal: [namespace, pipeline]
