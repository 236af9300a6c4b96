# Random bits by Blackman and Vigna's xoroshiro128++. It needs only shifts and adds, and two words of state.

cdef inline word rotated(word bits, int places) noexcept nogil:
    return (bits << places) | (bits >> (64 - places))


cdef inline word draw_from(word* low, word* high) noexcept nogil:
    cdef word first = low[0], second = high[0]
    cdef word mixed = first ^ second
    low[0] = rotated(first, 49) ^ mixed ^ (mixed << 21)
    high[0] = rotated(mixed, 28)
    return rotated(first + second, 17) + first


cdef inline real unit(word bits) noexcept nogil:
    """Uniform on [0, 1), from the high 52 bits."""
    return from_bits(bits_of(splat(1.0)) | (bits >> 12)) - 1.0


cdef inline real low_unit(word bits) noexcept nogil:
    """Uniform on [0, 1), from the low 32 bits, so that one draw can settle two questions."""
    return unit(bits << 32)
