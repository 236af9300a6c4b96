"""Read states, actions, models and policies from the columns of a table."""
