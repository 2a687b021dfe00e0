apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "casewatch.name" . }}
  labels: {{- include "casewatch.labels" (list . "daemon") | nindent 4 }}
data:
  casewatch.toml: | {{- include "casewatch.settings" . | nindent 4 }}
