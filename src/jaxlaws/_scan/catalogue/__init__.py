"""The catalogue of JAX's own functions: an entry for each, and the rules that widen it to the documented domain."""
