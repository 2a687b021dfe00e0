"""From scores to a decision: the forests, thresholds and drift."""
