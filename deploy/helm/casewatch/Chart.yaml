apiVersion: v2
name: casewatch
description: Live anomaly monitoring for business processes, on Kafka
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
