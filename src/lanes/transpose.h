/* Moving data between each lane's own memory and arrays with one element to a lane. */
#ifndef PYRLTAB_TRANSPOSE_H
#define PYRLTAB_TRANSPOSE_H

#include "portable.h"

#define RL_BLOCK 16
#define RL_AT(lane) ((double *)(uintptr_t)addresses[lane] + column)

#if defined(__AVX2__)
#include <immintrin.h>

static CYTHON_INLINE __m256d rl_two_pairs(const double *low, const double *high) {
    return _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(low)), _mm_loadu_pd(high), 1);
}
#endif

#if defined(__AVX512F__)
static CYTHON_INLINE __m512d rl_joined(__m256d low, __m256d high) {
    return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1);
}

static CYTHON_INLINE void rl_load_four(double *out, const uint64_t *addresses, int64_t column) {
    for (int i = 0; i < RL_BLOCK; i += 8) {
        __m512d a = rl_joined(_mm256_loadu_pd(RL_AT(i)), _mm256_loadu_pd(RL_AT(i + 2)));
        __m512d b = rl_joined(_mm256_loadu_pd(RL_AT(i + 1)), _mm256_loadu_pd(RL_AT(i + 3)));
        __m512d c = rl_joined(_mm256_loadu_pd(RL_AT(i + 4)), _mm256_loadu_pd(RL_AT(i + 6)));
        __m512d d = rl_joined(_mm256_loadu_pd(RL_AT(i + 5)), _mm256_loadu_pd(RL_AT(i + 7)));
        __m512d even_ab = _mm512_unpacklo_pd(a, b), odd_ab = _mm512_unpackhi_pd(a, b);
        __m512d even_cd = _mm512_unpacklo_pd(c, d), odd_cd = _mm512_unpackhi_pd(c, d);
        _mm512_storeu_pd(out + i, _mm512_shuffle_f64x2(even_ab, even_cd, 0x88));
        _mm512_storeu_pd(out + i + RL_BLOCK, _mm512_shuffle_f64x2(odd_ab, odd_cd, 0x88));
        _mm512_storeu_pd(out + i + 2 * RL_BLOCK, _mm512_shuffle_f64x2(even_ab, even_cd, 0xDD));
        _mm512_storeu_pd(out + i + 3 * RL_BLOCK, _mm512_shuffle_f64x2(odd_ab, odd_cd, 0xDD));
    }
}

static CYTHON_INLINE void rl_load_two(double *out, const uint64_t *addresses, int64_t column) {
    for (int i = 0; i < RL_BLOCK; i += 8) {
        __m512d a = rl_joined(rl_two_pairs(RL_AT(i), RL_AT(i + 2)), rl_two_pairs(RL_AT(i + 4), RL_AT(i + 6)));
        __m512d b = rl_joined(rl_two_pairs(RL_AT(i + 1), RL_AT(i + 3)), rl_two_pairs(RL_AT(i + 5), RL_AT(i + 7)));
        _mm512_storeu_pd(out + i, _mm512_unpacklo_pd(a, b));
        _mm512_storeu_pd(out + i + RL_BLOCK, _mm512_unpackhi_pd(a, b));
    }
}

static CYTHON_INLINE uint32_t rl_sign_bits(const int64_t *words) {
    return (uint32_t)_mm512_movepi64_mask(_mm512_loadu_si512(words))
         | (uint32_t)_mm512_movepi64_mask(_mm512_loadu_si512(words + 8)) << 8;
}

#else
#if defined(__AVX2__)
static CYTHON_INLINE void rl_load_two(double *out, const uint64_t *addresses, int64_t column) {
    for (int i = 0; i < RL_BLOCK; i += 4) {
        __m256d a = rl_two_pairs(RL_AT(i), RL_AT(i + 2)), b = rl_two_pairs(RL_AT(i + 1), RL_AT(i + 3));
        _mm256_storeu_pd(out + i, _mm256_unpacklo_pd(a, b));
        _mm256_storeu_pd(out + i + RL_BLOCK, _mm256_unpackhi_pd(a, b));
    }
}

static CYTHON_INLINE uint32_t rl_sign_bits(const int64_t *words) {
    uint32_t bits = 0;
    for (int i = 0; i < RL_BLOCK; i += 4)
        bits |= (uint32_t)_mm256_movemask_pd(_mm256_loadu_pd((const double *)words + i)) << i;
    return bits;
}

#else
static CYTHON_INLINE void rl_load_two(double *out, const uint64_t *addresses, int64_t column) {
    for (int i = 0; i < RL_BLOCK; i += 2) {
        double a[2], b[2], first[2], second[2];
        memcpy(a, RL_AT(i), sizeof a);
        memcpy(b, RL_AT(i + 1), sizeof b);
        first[0] = a[0], first[1] = b[0], second[0] = a[1], second[1] = b[1];
        memcpy(out + i, first, sizeof first);
        memcpy(out + i + RL_BLOCK, second, sizeof second);
    }
}

static CYTHON_INLINE uint32_t rl_sign_bits(const int64_t *words) {
    uint32_t bits = 0;
    for (int i = 0; i < RL_BLOCK; i++) bits |= (uint32_t)((uint64_t)words[i] >> 63) << i;
    return bits;
}
#endif

static CYTHON_INLINE void rl_load_four(double *out, const uint64_t *addresses, int64_t column) {
    rl_load_two(out, addresses, column);
    rl_load_two(out + 2 * RL_BLOCK, addresses, column + 2);
}
#endif

/* Whole vectors are stored, since a vector load from several fresh scalar stores would stall. */
static CYTHON_INLINE void rl_load_one(double *out, const uint64_t *addresses, int64_t column) {
#if defined(__AVX512F__)
    for (int i = 0; i < RL_BLOCK; i += 8)
        _mm512_storeu_pd(out + i, _mm512_setr_pd(*RL_AT(i), *RL_AT(i + 1), *RL_AT(i + 2), *RL_AT(i + 3),
                                                 *RL_AT(i + 4), *RL_AT(i + 5), *RL_AT(i + 6), *RL_AT(i + 7)));
#elif defined(__AVX2__)
    for (int i = 0; i < RL_BLOCK; i += 4)
        _mm256_storeu_pd(out + i, _mm256_setr_pd(*RL_AT(i), *RL_AT(i + 1), *RL_AT(i + 2), *RL_AT(i + 3)));
#else
    for (int i = 0; i < RL_BLOCK; i++) out[i] = *RL_AT(i);
#endif
}

/* out[column * RL_BLOCK + lane] = the lane's row[column] */
static CYTHON_INLINE void rl_load_rows(double *out, const uint64_t *addresses, int64_t width) {
    int64_t column = 0;
    for (; column + 4 <= width; column += 4) rl_load_four(out + column * RL_BLOCK, addresses, column);
    if (width & 2) rl_load_two(out + column * RL_BLOCK, addresses, column);
    if (width & 1) rl_load_one(out + (width - 1) * RL_BLOCK, addresses, width - 1);
}

static CYTHON_INLINE void rl_store_column(const double *values, const uint64_t *addresses, int64_t column) {
    for (int i = 0; i < RL_BLOCK; i++) memcpy(RL_AT(i), values + i, sizeof(double));
}

#endif
