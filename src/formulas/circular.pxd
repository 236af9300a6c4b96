# sin and cos from additions and multiplications, so that they have the same bits on every machine.
# Their error is about 1e-15. Each series is summed in pairs, which shortens the chain of dependent steps.

cdef inline double series(double y, const double* terms) noexcept nogil:
    """The sum of terms[k] * y**k for k below 16."""
    cdef double y2 = y * y
    cdef double y4 = y2 * y2
    cdef double quarters[4]
    cdef int k
    for k in range(4):
        quarters[k] = (terms[4 * k] + y * terms[4 * k + 1]) + y2 * (terms[4 * k + 2] + y * terms[4 * k + 3])
    return (quarters[0] + y4 * quarters[1]) + (y4 * y4) * (quarters[2] + y4 * quarters[3])


cdef inline double near_cosine(double x) noexcept nogil:
    """For |x| up to 3.6."""
    return series(x * x, [
        1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800, 1.0 / 479001600,
        -1.0 / 87178291200.0, 1.0 / 20922789888e3, -1.0 / 6402373705728e3, 1.0 / 243290200817664e4,
        -1.0 / 1.1240007277776077e21, 1.0 / 6.204484017332394e23, -1.0 / 4.0329146112660565e26,
        1.0 / 3.0488834461171387e29, -1.0 / 2.6525285981219107e32,
    ])


cdef inline double near_sine(double x) noexcept nogil:
    """For |x| up to 3.6."""
    return x * series(x * x, [
        1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800, 1.0 / 6227020800.0,
        -1.0 / 1307674368e3, 1.0 / 355687428096e3, -1.0 / 121645100408832e3, 1.0 / 5.109094217170944e19,
        -1.0 / 2.585201673888498e22, 1.0 / 1.5511210043330986e25, -1.0 / 1.0888869450418352e28,
        1.0 / 8.841761993739702e30, -1.0 / 8.222838654177922e33,
    ])


cdef inline double wrapped(double angle) noexcept nogil:
    """The same direction, between -pi and pi."""
    cdef double rounder = 6755399441055744.0  # adding 1.5 * 2**52 rounds to a whole number
    cdef double turns = (angle * 0.15915494309189535 + rounder) - rounder
    return angle - turns * 6.283185307179586
