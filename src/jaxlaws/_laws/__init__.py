"""The catalogue of laws for any function, in the order in which they are reported."""

from .basic import purity, reference, runs

CATALOGUE = {law.name: law for law in (runs, reference, purity)}
FOR_EXERCISES = ("runs", "reference", "purity")
