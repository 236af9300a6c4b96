# One run's random streams, seeded by SplitMix64.

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t

from agent cimport Stream
from scalar cimport draw_from, exp_of_negative, log_of_positive, low_unit, unit


cdef inline uint64_t draw(Stream* stream) noexcept nogil:
    return draw_from(&stream.low, &stream.high)


cdef inline uint64_t split_mix(uint64_t* counter) noexcept nogil:
    counter[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t bits = counter[0]
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline void seed_stream(Stream* stream, uint64_t* counter) noexcept nogil:
    stream.low = split_mix(counter)
    stream.high = split_mix(counter)


cdef inline int64_t below(uint64_t bits, int64_t count) noexcept nogil:
    """floor(low_unit(bits) * count)."""
    return <int64_t>((<uint64_t><uint32_t>bits * <uint64_t>count) >> 32)


cdef inline double standard_normal(Stream* stream) noexcept nogil:
    """Marsaglia's polar method."""
    cdef double x = 0.0, y, radius = 0.0
    cdef uint64_t bits
    while not 0.0 < radius < 1.0:
        bits = draw(stream)
        x = 2.0 * low_unit(bits) - 1.0
        y = 2.0 * low_unit(bits >> 32) - 1.0
        radius = x * x + y * y
    return x * sqrt(-2.0 * log_of_positive(radius) / radius)


cdef inline double log_of_uniform(Stream* stream) noexcept nogil:
    return log_of_positive(1.0 - unit(draw(stream)))


cdef inline double standard_gamma(Stream* stream, double shape) noexcept nogil:
    """Marsaglia and Tsang's method, 2000. Below shape 1 it shrinks a draw of shape + 1."""
    if shape == 1.0:
        return -log_of_uniform(stream)
    cdef double shrink = exp_of_negative(log_of_uniform(stream) / max(shape, 1e-300)) if shape < 1.0 else 1.0
    cdef double d = shape + (shape < 1.0) - 1.0 / 3.0, c = 1.0 / sqrt(9.0 * d), x, v, u
    while True:
        x = standard_normal(stream)
        v = 1.0 + c * x
        if v > 1e-90:
            v, x, u = v * v * v, x * x, 1.0 - unit(draw(stream))
            if u < 1.0 - 0.0331 * x * x or log_of_positive(u) < 0.5 * x + d * (1.0 - v + log_of_positive(v)):
                return shrink * d * v
