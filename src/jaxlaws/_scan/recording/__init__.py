"""Records the calls that tests, scripts and docstrings make to a module. Imports no JAX until they have."""
