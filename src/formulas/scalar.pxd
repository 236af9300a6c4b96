from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t

from portable cimport bits_of, from_bits
from schedule cimport EXPONENTIAL, LINEAR, POLYNOMIAL, Schedule, Shape

ctypedef double real
ctypedef uint64_t word


cdef inline real splat(double value) noexcept nogil:
    return value


cdef inline real larger(real one, real other) noexcept nogil:
    return one if one > other else other


cdef inline real root(real value) noexcept nogil:
    return sqrt(value)


cdef inline bint less(real one, real other) noexcept nogil:
    return one < other


cdef inline real where(bint condition, real chosen, real otherwise) noexcept nogil:
    return chosen if condition else otherwise


include "formulas.pxi"
