"""The process graph: nets, their miners and their file formats."""
