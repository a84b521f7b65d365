"""The boundary search: inputs at the values and sizes where a program changes. docs/boundaries.md has the method."""
