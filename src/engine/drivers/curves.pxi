# The history of one call of `learn`, in bounded memory.

from libc.stdint cimport int64_t

from portable cimport rarely
from runs cimport Tally


# Each episode's return and length or, once those no longer fit, their means over blocks of episodes.
cdef struct Curve:
    double* returns
    double* lengths
    int64_t size
    int64_t capacity
    int64_t block
    double share  # 1 / block


cdef void halve_curve(Curve* curve) noexcept nogil:
    cdef int64_t index
    curve.size //= 2
    curve.block *= 2
    curve.share *= 0.5
    for index in range(curve.size):
        curve.returns[index] = 0.5 * (curve.returns[2 * index] + curve.returns[2 * index + 1])
        curve.lengths[index] = 0.5 * (curve.lengths[2 * index] + curve.lengths[2 * index + 1])


cdef inline void extend_curve(Curve* curve, Tally* tally) noexcept nogil:
    if rarely(curve.size == curve.capacity):
        halve_curve(curve)
    if tally.episodes == curve.block:
        curve.returns[curve.size] = tally.returns * curve.share
        curve.lengths[curve.size] = tally.lengths * curve.share
        curve.size += 1
        tally[0] = Tally(0, 0, 0.0, 0.0)
