"""Holds a partition's cases to the rules, in the stream: at each event, when a deadline passes, and across cases."""
