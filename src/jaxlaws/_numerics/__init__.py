"""Arithmetic in NumPy alone, and every threshold of the rule."""
