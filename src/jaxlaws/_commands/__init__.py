"""What each command does. Nothing here knows Typer."""
