"""The conformance suite: a contract for each exercise, and facts about JAX itself."""
