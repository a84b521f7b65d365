"""The laws for any function."""
