apiVersion: 1
providers:
  - name: casewatch
    type: file
    options:
      path: /etc/grafana/dashboards
