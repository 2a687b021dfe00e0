"""Verdicts and alerts: their records, wording and suppression."""
