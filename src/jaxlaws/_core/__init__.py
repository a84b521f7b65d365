"""The objects that every layer above shares: Law, Case, Example, Observation, Subject and Contract."""
