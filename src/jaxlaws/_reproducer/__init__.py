"""Writes a script or a command that repeats a finding."""
