"""Mutation testing of an exercise: which wrong variants of its model solution get full marks."""
