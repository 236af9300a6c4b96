# Random streams: Blackman and Vigna's xoroshiro128++, seeded by SplitMix64.
# It needs only shifts and adds, so it vectorises, and its two words stay in registers.

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t

from elementary cimport log_of_positive
from portable cimport bits_of, from_bits


cdef struct Stream:
    uint64_t low
    uint64_t high


cdef inline uint64_t rotated(uint64_t word, int places) noexcept nogil:
    return (word << places) | (word >> (64 - places))


cdef inline uint64_t draw_from(uint64_t* low, uint64_t* high) noexcept nogil:
    cdef uint64_t first = low[0], second = high[0]
    cdef uint64_t mixed = first ^ second
    low[0] = rotated(first, 49) ^ mixed ^ (mixed << 21)
    high[0] = rotated(mixed, 28)
    return rotated(first + second, 17) + first


cdef inline uint64_t draw(Stream* stream) noexcept nogil:
    return draw_from(&stream.low, &stream.high)


cdef inline uint64_t split_mix(uint64_t* counter) noexcept nogil:
    counter[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t word = counter[0]
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9ULL
    word = (word ^ (word >> 27)) * 0x94D049BB133111EBULL
    return word ^ (word >> 31)


cdef inline void seed_stream(Stream* stream, uint64_t* counter) noexcept nogil:
    stream.low = split_mix(counter)
    stream.high = split_mix(counter)


cdef inline double unit(uint64_t bits) noexcept nogil:
    """Uniform on [0, 1), from the high 52 bits."""
    return from_bits(bits_of(1.0) | (bits >> 12)) - 1.0


cdef inline double low_unit(uint64_t bits) noexcept nogil:
    """Uniform on [0, 1), from the low 32 bits, so that one draw can settle two questions."""
    return from_bits(bits_of(1.0) | ((bits << 32) >> 12)) - 1.0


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
