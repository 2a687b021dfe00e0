"""Learns the context models from cases of which up to half are faulty."""
