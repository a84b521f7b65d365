"""What differs between releases. `private_names` lists all that we use of JAX's and Hypothesis's internals."""
