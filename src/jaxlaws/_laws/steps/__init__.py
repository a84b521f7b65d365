"""A subject that is a sequence of steps, and its laws."""
