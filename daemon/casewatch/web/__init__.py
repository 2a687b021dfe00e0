"""The status page and the HTML report."""
