"""What the model says about a case: consistency, evidence, timing and declared rules."""
