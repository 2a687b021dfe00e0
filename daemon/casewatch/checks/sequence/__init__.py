"""How surprising each step and attribute value is, and the repair that would explain it."""
