"""Several agents in one game."""
