"""Kernels of the exact solvers. They trust their arguments, which are built from a checked MDP."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, fabs, isfinite, pow
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.stdlib cimport free, realloc

import numpy as np

cdef double ROUNDOFF = 2.0 ** -53

cdef enum:
    WORK_BETWEEN_POLLS = 1 << 22


cdef inline int poll(int64_t* since_poll, int64_t work) except -1 nogil:
    """Count work done, and now and then let Ctrl-C through."""
    since_poll[0] += work + 1
    if since_poll[0] > WORK_BETWEEN_POLLS:
        since_poll[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


include "rows.pxi"
include "backups.pxi"
include "graph.pxi"
include "elimination.pxi"
include "components.pxi"
include "start_values.pxi"
