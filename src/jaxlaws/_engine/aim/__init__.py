"""Further examples, aimed at the seams of the program. docs/aim.md describes the method."""
