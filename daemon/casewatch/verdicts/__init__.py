"""The judge, verdict and alert records, episodes and suppression."""
