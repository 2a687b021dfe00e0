"""One module a file format. Each gives a table of plain values, and knows nothing of events."""
