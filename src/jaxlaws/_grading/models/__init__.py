"""Writes a suite from a model solution alone. Grading then uses that suite like any other."""
