"""BCD and ACD."""
