{{/* It always holds "casewatch", which the rule CasewatchReplicaDown looks for in the job. */}}
{{- define "casewatch.name" -}}
{{- $release := .Release.Name | replace "." "-" -}}
{{- contains "casewatch" $release | ternary $release (printf "casewatch-%s" $release) -}}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "casewatch.selector" -}}
app.kubernetes.io/name: casewatch
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "casewatch.labels" -}}
{{ include "casewatch.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "casewatch.settings" -}}
{{- $settings := merge (deepCopy .Values.settings) (dict "name" .Release.Name) -}}
{{- $_ := required "set settings.kafka.bootstrap to the brokers, as HOST:PORT" $settings.kafka.bootstrap -}}
{{- $_ := required "set settings.kafka.input to the topic of events" $settings.kafka.input -}}
{{- /* Helm reads every number as a float, and librdkafka wants 5, not 5.0. */ -}}
{{- range $property, $value := $settings.kafka.properties -}}
{{- if kindIs "float64" $value }}{{ $_ := set $settings.kafka.properties $property (toJson $value) }}{{ end -}}
{{- end -}}
{{- range $property, $key := .Values.secret.kafkaProperties -}}
{{- $_ := required "secret.kafkaProperties needs secret.name" $.Values.secret.name -}}
{{- $_ := set $settings.kafka.properties (printf "%s.file" $property) (printf "/etc/casewatch/secret/%s" $key) -}}
{{- end -}}
{{- toToml $settings -}}
{{- end }}

{{- define "casewatch.metricsPort" -}}
{{ dig "metrics" "port" 9464 .Values.settings }}
{{- end }}

{{/* A pod's template, up to the arguments of its one container. Takes the root and a component. */}}
{{- define "casewatch.pod" -}}
{{- $values := (first .).Values -}}
metadata:
  labels:
    {{- merge (include "casewatch.labels" . | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  annotations:
    {{- $checksum := include "casewatch.settings" (first .) | sha256sum }}
    {{- merge (dict "checksum/settings" $checksum) $values.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- with $values.serviceAccountName }}
  serviceAccountName: {{ . }}
  {{- end }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  terminationGracePeriodSeconds: 45
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  nodeSelector: {{ toJson $values.nodeSelector }}
  tolerations: {{ toJson $values.tolerations }}
  affinity: {{ toJson $values.affinity }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "casewatch.selector" . | nindent 10 }}
  volumes:
    - name: tmp
      emptyDir: {sizeLimit: 256Mi}
    - name: settings
      configMap: {name: {{ include "casewatch.name" (first .) }}}
    {{- with $values.secret.name }}
    - name: secret
      secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
    {{- end }}
    {{- range $values.volumes }}
    - {{ toJson . }}
    {{- end }}
  containers:
    - name: casewatch
      image: "{{ $values.image.repository }}:{{ $values.image.tag | default (first .).Chart.AppVersion }}"
      imagePullPolicy: {{ $values.image.pullPolicy }}
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      env: {{ toJson $values.env }}
      envFrom: {{ toJson $values.envFrom }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: settings, mountPath: /etc/casewatch/settings, readOnly: true}
        {{- if $values.secret.name }}
        - {name: secret, mountPath: /etc/casewatch/secret, readOnly: true}
        {{- end }}
        {{- range $values.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
