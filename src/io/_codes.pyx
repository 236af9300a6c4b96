"""Passes over a column whose cells have been replaced by integer codes."""

import numpy as np

from libc.stdint cimport int8_t, int32_t, uint8_t

ctypedef fused entry:
    int8_t
    int32_t


def recoded(const int32_t[::1] codes, const entry[::1] lookup):
    """lookup[codes], for which NumPy would first copy the codes to 64 bits."""
    cdef entry[::1] result = np.empty(codes.shape[0], np.int8 if entry is int8_t else np.int32)
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            result[row] = lookup[codes[row]]
    return result.base


def held_codes(const int32_t[::1] codes, Py_ssize_t size, skipped):
    """For each code below `size`, whether a row holds it that is not flagged in `skipped`."""
    cdef uint8_t[::1] is_held = np.zeros(size, np.uint8)
    cdef const uint8_t[::1] is_skipped = None if skipped is None else skipped.view(np.uint8)
    cdef bint keeps_all = skipped is None
    cdef Py_ssize_t row
    with nogil:
        for row in range(codes.shape[0]):
            if keeps_all or not is_skipped[row]:
                is_held[codes[row]] = True
    return is_held.base.view(np.bool_)
