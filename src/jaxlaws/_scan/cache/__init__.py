"""A scan repeats only what has changed. A subject's result is kept under a fingerprint of all that it depends on."""
