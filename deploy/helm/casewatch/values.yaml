image:
  repository: casewatch  # build the Dockerfile and push it to a registry that the cluster can reach
  tag: ""                # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# Replicas share out the input's partitions, so any beyond their number stand by.
replicas: 2

# casewatch.toml, as YAML: see docs/settings.md. `name` defaults to the release's name.
settings:
  kafka:
    bootstrap: ""
    input: ""
    properties: {}

# An existing Secret, mounted at /etc/casewatch/secret. Nothing secret needs to pass through Helm.
secret:
  name: ""
  kafkaProperties: {}  # librdkafka property: the key that holds its value, such as `sasl.password: password`

# Each runs `casewatch alerts` with these arguments. For example:
#   chat: [--slack, "@/etc/casewatch/secret/slack-url", --since, "0"]
#   monitoring: [--alertmanager, "http://am-0.am:9093", --alertmanager, "http://am-1.am:9093"]
forwarders: {}

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}  # a replica takes its budget for cases from this, unless settings.limits.memory_bytes is set
forwarderResources:
  requests: {cpu: 20m, memory: 192Mi}
  limits: {memory: 384Mi}

disruptionBudget:
  enabled: true
  maxUnavailable: 1

serviceMonitor:  # needs the Prometheus Operator
  enabled: false
  interval: 15s
  labels: {}

env: []
envFrom: []
volumes: []  # for a drawn model, say
volumeMounts: []
podAnnotations: {}
podLabels: {}
serviceAccountName: ""
nodeSelector: {}
tolerations: []
affinity: {}
