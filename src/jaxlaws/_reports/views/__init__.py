"""Views of reports. None of them imports JAX."""
