# Long rows of dense features. They are here to be compiled for each instruction set.

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from vector cimport WIDTH, real, splat


cdef enum:
    SUMS = 16  # whatever the width, so that the order of additions is the same on every machine


cdef inline real load(const double* source) noexcept nogil:
    cdef real value
    memcpy(&value, source, sizeof(real))
    return value


cdef double dot(const double* one, const double* other, int64_t count) noexcept nogil:
    cdef real parts[SUMS / WIDTH]
    cdef double sums[SUMS]
    cdef double rest = 0.0
    cdef int64_t first = 0, part, whole = count & -SUMS
    for part in range(SUMS // WIDTH):
        parts[part] = splat(0.0)
    while first < whole:
        for part in range(SUMS // WIDTH):
            parts[part] += load(one + first + part * WIDTH) * load(other + first + part * WIDTH)
        first += SUMS
    for part in range(8 // WIDTH):
        parts[part] += parts[part + 8 // WIDTH]
        if count & 8:
            parts[part] += load(one + whole + part * WIDTH) * load(other + whole + part * WIDTH)
    for first in range(count & -8, count):
        rest += one[first] * other[first]
    memcpy(sums, parts, 8 * sizeof(double))
    for part in range(2):
        sums[part] = (sums[part] + sums[part + 4]) + (sums[part + 2] + sums[part + 6])
    return (sums[0] + sums[1]) + rest


cdef void add_scaled(double* out, const double* source, double amount, int64_t count) noexcept nogil:
    cdef int64_t index = 0, whole = count & -WIDTH
    cdef real total, factor = splat(amount)
    while index < whole:
        total = load(out + index) + factor * load(source + index)
        memcpy(out + index, &total, sizeof(real))
        index += WIDTH
    for index in range(whole, count):
        out[index] += amount * source[index]


DENSE = {"dot": <uintptr_t>dot, "add_scaled": <uintptr_t>add_scaled}
