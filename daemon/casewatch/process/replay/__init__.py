"""Follows cases through a net without listing its interleavings."""
