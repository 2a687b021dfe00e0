"""Simulated annealing (SA) and its cloud variant (CSA), over causal matrices."""
