"""What differs between JAX releases, its private names, its compiles and its programs."""
