"""`jaxlaws check` and `jaxlaws report`. Nothing here knows Typer."""
