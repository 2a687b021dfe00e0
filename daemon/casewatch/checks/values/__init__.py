"""Attribute values."""
