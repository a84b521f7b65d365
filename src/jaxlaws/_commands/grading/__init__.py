"""`jaxlaws grade`: from folders, zips and samples to marks."""
