"""Users' own rules: `rl.rule`, and running their functions in Python or as machine code."""
