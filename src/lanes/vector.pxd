# Vectors with one element to a lane. Cython takes them for numbers, so a plain number needs `splat` to
# become one, and comparisons go through functions.

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint32_t, uint64_t

from schedule cimport EXPONENTIAL, LINEAR, POLYNOMIAL, Schedule, Shape


cdef extern from "transpose.h" nogil:
    enum:
        WIDTH "RL_WIDTH"

    ctypedef double real "rl_real"
    ctypedef uint64_t word "rl_word"
    ctypedef uint64_t mask "rl_mask"

    double* each "rl_each_real" (real vector)
    uint64_t* each_word "rl_each_word" (word vector)
    real splat "rl_splat" (double value)
    word splat_word "rl_splat_word" (uint64_t value)
    word bits_of "rl_vector_bits" (real value)
    real from_bits "rl_vector_from_bits" (word bits)

    mask less "rl_less" (real one, real other)
    mask at_most "rl_at_most" (real one, real other)
    mask same "rl_same" (word one, word other)
    mask exceeds "rl_exceeds" (word one, word other)
    real where "rl_where" (mask condition, real chosen, real otherwise)
    word count_if "rl_count_if" (mask condition, word count)
    real larger "rl_larger" (real one, real other)
    real root "rl_root" (real value)
    word product "rl_product" (word one, word other)  # of their low 32 bits
    word whole_part "rl_whole_part" (real value)  # for values in [0, 2**31)
    uint32_t sign_bits "rl_sign_bits" (word bits)

    real load_one "rl_load_one" (const word* addresses, int64_t column)
    void load_two "rl_load_two" (real* out, const word* addresses, int64_t column)
    void load_rows "rl_load_rows" (real* out, const word* addresses, int64_t width)
    void store_one "rl_store_one" (const real* values, const word* addresses, int64_t column)
    void store_two "rl_store_two" (real first, real second, const word* addresses)


cdef inline word where_word(mask condition, word chosen, word otherwise) noexcept nogil:
    return bits_of(where(condition, from_bits(chosen), from_bits(otherwise)))


cdef inline real magnitude(real value) noexcept nogil:
    return from_bits(bits_of(value) & 0x7FFFFFFFFFFFFFFFULL)


include "formulas.pxi"
