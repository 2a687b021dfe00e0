"""Detection accuracy on the public logs, through the commands."""
