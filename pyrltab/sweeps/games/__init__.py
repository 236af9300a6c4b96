"""Sweeps of games. They share the scheduling, pools and checkpoints of other sweeps."""
