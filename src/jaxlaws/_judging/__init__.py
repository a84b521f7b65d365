"""The rule that decides pass or fail, for values and for derivatives."""
