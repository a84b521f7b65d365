"""Loading and watching the code under test."""
