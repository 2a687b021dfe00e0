"""Prints the tables of docs/incidents.md."""
