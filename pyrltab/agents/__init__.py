"""The learning agents: Python checks input and owns the arrays, and the engine runs the loops."""
