"""Vector lanes; setup.py gives this module its instruction set."""

include "lanes.pxi"
