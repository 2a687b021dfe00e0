"""One partition's work, in order: assemble, score, detect, explain. No I/O and no clock."""
