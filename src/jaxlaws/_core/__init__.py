"""Law, Case, Contract and Observation."""
