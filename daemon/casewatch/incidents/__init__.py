"""Troubles that hit many cases, and drift."""
