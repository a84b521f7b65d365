"""Laws about how a result was made."""
