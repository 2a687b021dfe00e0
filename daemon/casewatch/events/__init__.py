"""The event batch, field mapping, message decoding and log files."""
