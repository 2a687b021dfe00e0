"""Reading the input topic."""
