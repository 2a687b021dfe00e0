"""Live anomaly monitoring for business processes."""
