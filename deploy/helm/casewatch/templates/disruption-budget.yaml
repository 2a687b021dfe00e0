{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "casewatch.name" . }}
  labels: {{- include "casewatch.labels" (list . "daemon") | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "casewatch.selector" (list . "daemon") | nindent 6 }}
{{- end }}
