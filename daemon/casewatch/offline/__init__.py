"""Running the engine over a whole log instead of a topic."""
