"""Examples: the strategies that draw them, and how they are generated and shrunk."""
