"""Logged experience: reading it, modelling it, and estimating values from it."""
