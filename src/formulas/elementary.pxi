# exp and log from additions and multiplications: libm's differ between CPUs, and do not vectorise.

cdef inline real exp_of_negative(real x) noexcept nogil:
    """e**x for x <= 0, to about 1e-15; 0 from -700 down."""
    cdef double rounder = 6755399441055744.0  # adding 1.5 * 2**52 leaves the nearest integer in the low bits
    cdef real clipped = larger(x, splat(-700.0))
    cdef real shifted = clipped * 1.4426950408889634 + rounder
    cdef real n = shifted - rounder
    cdef real r = (clipped - n * 0.6931471803691238) - n * 1.9082149292705877e-10
    cdef real r2 = r * r
    cdef real r4 = r2 * r2
    cdef real low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6))
    cdef real middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040))
    cdef real high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800))
    cdef real series = low + r4 * (middle + r4 * (high + r4 * (1.0 / 479001600)))
    return where(less(splat(-700.0), x), series * from_bits((bits_of(shifted) + 1023) << 52), splat(0.0))


cdef inline real log_of_positive(real x) noexcept nogil:
    """ln x for a normal x > 0, as n ln 2 + 2 atanh((m - 1) / (m + 1)) with x = m 2**n and m near 1."""
    cdef word one = bits_of(splat(1.0))
    cdef word biased = (bits_of(x) + (one - bits_of(splat(0.7071067811865476)))) >> 52
    cdef real m = from_bits(bits_of(x) - (biased << 52) + one)
    cdef real n = from_bits(biased | bits_of(splat(4503599627370496.0))) - (4503599627370496.0 + 1023.0)
    cdef real z = (m - 1.0) / (m + 1.0)
    cdef real z2 = z * z
    cdef real z4 = z2 * z2
    cdef real even = 1.0 + z4 * (1.0 / 5 + z4 * (1.0 / 9 + z4 * (1.0 / 13 + z4 * (1.0 / 17))))
    cdef real odd = 1.0 / 3 + z4 * (1.0 / 7 + z4 * (1.0 / 11 + z4 * (1.0 / 15 + z4 * (1.0 / 19))))
    return n * 0.6931471805599453 + 2.0 * z * (even + z2 * odd)
