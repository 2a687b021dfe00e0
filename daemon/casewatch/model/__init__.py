"""The reference model, its parts and its file format."""
