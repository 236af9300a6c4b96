/* Moving data between each lane's own memory and vectors. Loads and shuffles beat gather instructions. */
#ifndef PYRLTAB_TRANSPOSE_H
#define PYRLTAB_TRANSPOSE_H

#include "vector.h"

#define RL_AT(lane) ((double *)(uintptr_t)rl_each_word(*addresses)[lane] + column)

#if RL_WIDTH >= 4
RL_INLINE __m256d rl_two_pairs(const double *low, const double *high) {
    return _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(low)), _mm_loadu_pd(high), 1);
}
#endif

#if RL_WIDTH == 8
RL_INLINE __m512d rl_joined(__m256d low, __m256d high) {
    return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1);
}
#endif

RL_INLINE rl_real rl_load_one(const rl_word *addresses, int64_t column) {
#if RL_WIDTH == 8
    return (rl_real){*RL_AT(0), *RL_AT(1), *RL_AT(2), *RL_AT(3), *RL_AT(4), *RL_AT(5), *RL_AT(6), *RL_AT(7)};
#elif RL_WIDTH == 4
    return (rl_real){*RL_AT(0), *RL_AT(1), *RL_AT(2), *RL_AT(3)};
#elif RL_WIDTH == 2
    return (rl_real){*RL_AT(0), *RL_AT(1)};
#else
    return *RL_AT(0);
#endif
}

RL_INLINE void rl_load_two(rl_real *out, const rl_word *addresses, int64_t column) {
#if RL_WIDTH == 8
    __m512d even = rl_joined(rl_two_pairs(RL_AT(0), RL_AT(2)), rl_two_pairs(RL_AT(4), RL_AT(6)));
    __m512d odd = rl_joined(rl_two_pairs(RL_AT(1), RL_AT(3)), rl_two_pairs(RL_AT(5), RL_AT(7)));
    out[0] = _mm512_unpacklo_pd(even, odd);
    out[1] = _mm512_unpackhi_pd(even, odd);
#elif RL_WIDTH == 4
    __m256d even = rl_two_pairs(RL_AT(0), RL_AT(2)), odd = rl_two_pairs(RL_AT(1), RL_AT(3));
    out[0] = _mm256_unpacklo_pd(even, odd);
    out[1] = _mm256_unpackhi_pd(even, odd);
#else
    rl_real first = rl_load_one(addresses, column), second = rl_load_one(addresses, column + 1);
    out[0] = first;
    out[1] = second;
#endif
}

RL_INLINE void rl_load_four(rl_real *out, const rl_word *addresses, int64_t column) {
#if RL_WIDTH == 8
    __m512d a = rl_joined(_mm256_loadu_pd(RL_AT(0)), _mm256_loadu_pd(RL_AT(2)));
    __m512d b = rl_joined(_mm256_loadu_pd(RL_AT(1)), _mm256_loadu_pd(RL_AT(3)));
    __m512d c = rl_joined(_mm256_loadu_pd(RL_AT(4)), _mm256_loadu_pd(RL_AT(6)));
    __m512d d = rl_joined(_mm256_loadu_pd(RL_AT(5)), _mm256_loadu_pd(RL_AT(7)));
    __m512d even_ab = _mm512_unpacklo_pd(a, b), odd_ab = _mm512_unpackhi_pd(a, b);
    __m512d even_cd = _mm512_unpacklo_pd(c, d), odd_cd = _mm512_unpackhi_pd(c, d);
    out[0] = _mm512_shuffle_f64x2(even_ab, even_cd, 0x88);
    out[1] = _mm512_shuffle_f64x2(odd_ab, odd_cd, 0x88);
    out[2] = _mm512_shuffle_f64x2(even_ab, even_cd, 0xDD);
    out[3] = _mm512_shuffle_f64x2(odd_ab, odd_cd, 0xDD);
#else
    rl_real columns[4];
    rl_load_two(columns, addresses, column);
    rl_load_two(columns + 2, addresses, column + 2);
    for (int index = 0; index < 4; index++) out[index] = columns[index];
#endif
}

/* out[column] holds each lane's row[column]. */
RL_INLINE void rl_load_rows(rl_real *out, const rl_word *addresses, int64_t width) {
    int64_t column = 0;
    for (; column + 4 <= width; column += 4) rl_load_four(out + column, addresses, column);
    if (width & 2) rl_load_two(out + column, addresses, column);
    if (width & 1) out[width - 1] = rl_load_one(addresses, width - 1);
}

RL_INLINE void rl_store_one(const rl_real *values, const rl_word *addresses, int64_t column) {
    RL_EACH_LANE memcpy(RL_AT(lane), rl_each_real(*values) + lane, sizeof(double));
}

/* One store to a lane, so that rl_load_two can read it back without a stall. */
RL_INLINE void rl_store_two(rl_real first, rl_real second, const rl_word *addresses) {
    const int64_t column = 0;
#if RL_WIDTH == 8
    const rl_real pairs[2] = {_mm512_unpacklo_pd(first, second), _mm512_unpackhi_pd(first, second)};
#elif RL_WIDTH == 4
    const rl_real pairs[2] = {_mm256_unpacklo_pd(first, second), _mm256_unpackhi_pd(first, second)};
#elif RL_WIDTH == 2
    const rl_real pairs[2] = {{first[0], second[0]}, {first[1], second[1]}};
#else
    const rl_real pairs[2] = {first, second};
#endif
    RL_EACH_LANE memcpy(RL_AT(lane), rl_each_real(pairs[lane & 1]) + (lane & ~1), 2 * sizeof(double));
}

#endif
