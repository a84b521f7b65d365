"""Makes a contract valid, runs its laws, concludes, shrinks, and makes failures repeatable."""
