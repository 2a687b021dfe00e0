"""Finds cases that one or a few repairs would make ordinary: a skip, an insert, rework, a move or a wrong value.

It misses a fault that most cases share, and knows nothing of counts or of data that decides a branch.
"""
