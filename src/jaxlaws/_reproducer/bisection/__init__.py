"""Finds the release of a package at which a script begins or ceases to fail. Imports no JAX."""
