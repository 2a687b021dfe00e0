"""The insurance-claim process, and anomalies to inject into it."""
