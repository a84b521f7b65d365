"""Worker processes, and the limits on them."""
