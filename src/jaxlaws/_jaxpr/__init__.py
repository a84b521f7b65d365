"""The one walker of jaxprs, and the analyses and rewritings that are built on it."""
