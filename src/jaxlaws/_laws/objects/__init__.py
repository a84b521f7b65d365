"""Distributions, bijections and modules. Their parts must agree with each other, so they need no reference."""
