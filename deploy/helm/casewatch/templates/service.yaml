# Metrics only. The status page shows case data, so it stays on each pod's loopback.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "casewatch.name" . }}
  labels: {{- include "casewatch.labels" (list . "daemon") | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "casewatch.selector" (list . "daemon") | nindent 4 }}
  ports:
    - {name: metrics, port: {{ include "casewatch.metricsPort" . }}, targetPort: metrics}
