"""Incidents across replicas: shards report to the leader on NAME.reports, and it answers on NAME.models."""
