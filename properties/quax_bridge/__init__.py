"""Properties that need Quax. They lie apart, because `jaxlaws grade` imports the modules one folder up."""
