"""Games: how they are stored, built, saved, and seen by one player."""
