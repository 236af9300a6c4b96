from libc.stdint cimport uint32_t, uint64_t


cdef extern from "portable.h" nogil:
    bint rarely "rl_rarely" (bint condition)
    bint usually "rl_usually" (bint condition)
    void prefetch "rl_prefetch" (const void* address)
    int lowest_bit "rl_lowest_bit" (uint32_t mask)
    bint claim "rl_claim" (long* flag)
    void release "rl_release" (long* flag)
    uint64_t bits_of "rl_bits_of" (double value)
    double from_bits "rl_from_bits" (uint64_t bits)
