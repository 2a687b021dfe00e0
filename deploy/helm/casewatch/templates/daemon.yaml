{{- $daemon := list . "daemon" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "casewatch.name" . }}
  labels: {{- include "casewatch.labels" $daemon | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "casewatch.selector" $daemon | nindent 6 }}
  template:
    {{- include "casewatch.pod" $daemon | nindent 4 }}
          args: [run, --config, /etc/casewatch/settings/casewatch.toml]
          resources: {{ toJson .Values.resources }}
          ports:
            - {name: metrics, containerPort: {{ include "casewatch.metricsPort" . }}}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
