"""Durations, working hours and stalls."""
