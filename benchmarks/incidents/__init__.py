"""Prints the tables of docs/measurements.md."""
