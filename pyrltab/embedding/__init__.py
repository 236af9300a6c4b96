"""The two sides of the C interface: environments that the engine calls, and agents that others call."""
