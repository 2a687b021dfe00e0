"""Kafka messages as events."""
