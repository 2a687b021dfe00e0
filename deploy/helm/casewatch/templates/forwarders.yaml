{{- range $name, $arguments := .Values.forwarders }}
{{- $forwarder := list $ (printf "forwarder-%s" $name) }}
{{- $group := printf "%s.forward-%s" ($.Values.settings.name | default $.Release.Name) $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "casewatch.name" $ }}-{{ $name }}
  labels: {{- include "casewatch.labels" $forwarder | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "casewatch.selector" $forwarder | nindent 6 }}
  template:
    {{- include "casewatch.pod" $forwarder | nindent 4 }}
          {{- $fixed := list "alerts" "--config" "/etc/casewatch/settings/casewatch.toml" "--group" $group }}
          args: {{ concat $fixed $arguments | toStrings | toJson }}
          resources: {{ toJson $.Values.forwarderResources }}
{{- end }}
