"""Learning a model from closed cases. The only importer of pm4py."""
