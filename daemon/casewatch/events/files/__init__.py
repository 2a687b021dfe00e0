"""One module a file format. Each gives plain values, and leaves their meaning to `events.columns`."""
