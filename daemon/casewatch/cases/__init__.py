"""Assembly of events into cases: order, duplicates, closing and limits."""
