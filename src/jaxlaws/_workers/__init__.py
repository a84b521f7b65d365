"""Worker processes and their limits, for any job.

A command describes its work as a `Job`, and gives it to a `Supervisor`, which imports no JAX. The supervisor starts a
process in which the job's entry point gets a `Worker`. The worker sends events, and the supervisor folds them into an
`Outcome`. Every step is announced before it is taken, so a hang or a crash can be blamed on one law and one input.
"""
