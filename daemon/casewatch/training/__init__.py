"""When a model is learned, from which cases, and in which process."""
