"""Plain dense loops after Sutton and Barto (2nd edition), which the compiled rules must match.

Each takes a list of episodes, a table that it changes in place, and a `Problem`. None uses the package.
"""
