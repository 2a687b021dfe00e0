"""NAME.state: writing it, and restoring from it."""
