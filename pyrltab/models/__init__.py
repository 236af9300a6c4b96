"""Environments as the rest of the package sees them: labels, tables of outcomes and policies."""
