"""Readers of the alerts topic: the terminal, and the forwarders."""
