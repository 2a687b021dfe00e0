"""Measures BCD and ACD, and finds cases that leave a well-supported part of the graph or of an activity's profile.

It misses whatever the graph allows, and says nothing where training cases often left it.
"""
