"""Runs a contract: makes its examples, holds them to each law, shrinks a failure, and builds the result."""
