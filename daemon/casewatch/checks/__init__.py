"""The ways of judging a case, one package each."""
