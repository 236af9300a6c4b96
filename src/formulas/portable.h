/* What Cython cannot say, for each compiler: inlining, branch hints, bit casts and an atomic flag. */
#ifndef PYRLTAB_PORTABLE_H
#define PYRLTAB_PORTABLE_H

#include <stdint.h>
#include <string.h>

/* Drivers are specialised by passing constants to `cdef inline` functions, so inlining must be certain. */
#undef CYTHON_INLINE

#if defined(__GNUC__) || defined(__clang__)
#ifdef __OPTIMIZE__
#define CYTHON_INLINE inline __attribute__((always_inline, unused))
#else /* nothing would be dropped, and the code would take minutes to compile */
#define CYTHON_INLINE inline __attribute__((unused))
#endif
#define rl_rarely(condition) __builtin_expect(!!(condition), 0)
#define rl_usually(condition) __builtin_expect(!!(condition), 1)
#define rl_prefetch(address) __builtin_prefetch(address)
#define rl_lowest_bit(mask) __builtin_ctz(mask)
#define rl_claim(flag) (__atomic_exchange_n(flag, 1, __ATOMIC_ACQUIRE) == 0)
#define rl_release(flag) __atomic_store_n(flag, 0, __ATOMIC_RELEASE)
#else
#include <intrin.h>
#pragma fp_contract(off) /* before Visual Studio 2022, /fp:precise fused multiplies and adds */
#define CYTHON_INLINE __forceinline
#define rl_rarely(condition) (condition)
#define rl_usually(condition) (condition)
#define rl_prefetch(address) ((void)(address))
#define rl_claim(flag) (_InterlockedExchange(flag, 1) == 0)
#define rl_release(flag) ((void)_InterlockedExchange(flag, 0))
static __forceinline int rl_lowest_bit(uint32_t mask) {
    unsigned long index;
    _BitScanForward(&index, mask);
    return (int)index;
}
#endif

static CYTHON_INLINE uint64_t rl_bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static CYTHON_INLINE double rl_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
