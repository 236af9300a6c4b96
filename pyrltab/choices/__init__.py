"""Fit agents to the choices that people or animals made."""
