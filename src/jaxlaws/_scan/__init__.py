"""`jaxlaws scan`: every function of a module, on a domain from the catalogue or from a guess.

`command.py` holds the steps in order. `worker.py` checks one function, and it alone leads to JAX.
"""
