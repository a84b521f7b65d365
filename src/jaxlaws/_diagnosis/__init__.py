"""Names the line and the operation at fault. It never changes a verdict."""
