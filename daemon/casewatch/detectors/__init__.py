"""Half-space trees, the isolation forest, and their vectors."""
