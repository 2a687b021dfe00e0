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
#   chat: [--webhook, "@/etc/casewatch/secret/chat-url", --type, stalled]
forwarders: {}

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 2Gi}  # discovery runs beside the leader, and state grows with the open cases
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
