"""What differs between releases, and every private name of JAX and Hypothesis."""
