/* Vector types, and the operations that have no operator. GCC and Clang do arithmetic on these types as on
   numbers, which is how Cython sees them. Any other compiler gets vectors of one lane. */
#ifndef PYRLTAB_VECTOR_H
#define PYRLTAB_VECTOR_H

#include <math.h>

#include "portable.h"

#define RL_INLINE static CYTHON_INLINE

#if !(defined(__GNUC__) || defined(__clang__)) || defined(RL_ONE_LANE)
#define RL_WIDTH 1
#elif defined(__AVX512F__)
#define RL_WIDTH 8
#elif defined(__AVX2__)
#define RL_WIDTH 4
#else
#define RL_WIDTH 2
#endif

#if RL_WIDTH == 1
typedef double rl_real;
typedef uint64_t rl_word;
typedef int64_t rl_signed;
#define RL_MASK(comparison) (0 - (rl_word)(comparison))
#else
typedef double rl_real __attribute__((vector_size(8 * RL_WIDTH)));
typedef uint64_t rl_word __attribute__((vector_size(8 * RL_WIDTH)));
typedef int64_t rl_signed __attribute__((vector_size(8 * RL_WIDTH)));
#define RL_MASK(comparison) ((rl_word)(comparison))
#endif

#define rl_each_real(vector) ((double *)&(vector))
#define rl_each_word(vector) ((uint64_t *)&(vector))
#define RL_EACH_LANE for (int lane = 0; lane < RL_WIDTH; lane++)

RL_INLINE rl_word rl_vector_bits(rl_real value) {
    rl_word bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

RL_INLINE rl_real rl_vector_from_bits(rl_word bits) {
    rl_real value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

RL_INLINE rl_word rl_splat_word(uint64_t value) {
    rl_word zero = {0};
    return zero + value;
}

RL_INLINE rl_real rl_splat(double value) { return rl_vector_from_bits(rl_splat_word(rl_bits_of(value))); }

#if RL_WIDTH >= 4
#include <immintrin.h>
#endif

#if RL_WIDTH == 8
typedef __mmask8 rl_mask;
#define rl_less(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)
#define rl_at_most(a, b) _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)
#define rl_same(a, b) _mm512_cmpeq_epi64_mask((__m512i)(a), (__m512i)(b))
#define rl_where(mask, a, b) _mm512_mask_blend_pd(mask, b, a)
#define rl_larger _mm512_max_pd
#define rl_root _mm512_sqrt_pd
#define rl_product(a, b) ((rl_word)_mm512_mul_epu32((__m512i)(a), (__m512i)(b)))
#define rl_whole_part(a) ((rl_word)_mm512_cvttpd_epi64(a))
#define rl_sign_bits(a) ((uint32_t)_mm512_movepi64_mask((__m512i)(a)))
#define rl_exceeds(a, b) _mm512_cmpgt_epi64_mask((__m512i)(a), (__m512i)(b))
RL_INLINE rl_word rl_count_if(rl_mask mask, rl_word count) {
    return (rl_word)_mm512_mask_add_epi64((__m512i)count, mask, (__m512i)count, _mm512_set1_epi64(1));
}

#else
typedef rl_word rl_mask;
#define rl_less(a, b) RL_MASK((a) < (b))
#define rl_at_most(a, b) RL_MASK((a) <= (b))
#define rl_count_if(mask, count) ((count) - (mask))

#if RL_WIDTH == 2 && defined(__SSE2__) /* which cannot compare 64-bit integers */
#define rl_exceeds(a, b) (0 - (((b) - (a)) >> 63))
RL_INLINE rl_mask rl_same(rl_word a, rl_word b) { return (((a - b) | (b - a)) >> 63) - 1; }
#else
#define rl_exceeds(a, b) RL_MASK((rl_signed)(a) > (rl_signed)(b))
#define rl_same(a, b) RL_MASK((a) == (b))
#endif

#if RL_WIDTH == 4
#define rl_where(mask, a, b) _mm256_blendv_pd(b, a, (__m256d)(mask))
#define rl_larger _mm256_max_pd
#define rl_root _mm256_sqrt_pd
#define rl_product(a, b) ((rl_word)_mm256_mul_epu32((__m256i)(a), (__m256i)(b)))
#define rl_whole_part(a) ((rl_word)_mm256_cvtepu32_epi64(_mm256_cvttpd_epi32(a)))
#define rl_sign_bits(a) ((uint32_t)_mm256_movemask_pd((__m256d)(a)))

#else
RL_INLINE rl_real rl_where(rl_mask mask, rl_real a, rl_real b) {
    return rl_vector_from_bits((mask & rl_vector_bits(a)) | (~mask & rl_vector_bits(b)));
}

#if RL_WIDTH == 2 && defined(__aarch64__)
#include <arm_neon.h>
#define rl_larger(a, b) ((rl_real)vmaxq_f64((float64x2_t)(a), (float64x2_t)(b)))
#define rl_product(a, b) ((rl_word)vmull_u32(vmovn_u64((uint64x2_t)(a)), vmovn_u64((uint64x2_t)(b))))
#elif RL_WIDTH == 2 && defined(__SSE2__)
#include <emmintrin.h>
#define rl_larger _mm_max_pd
#define rl_product(a, b) ((rl_word)_mm_mul_epu32((__m128i)(a), (__m128i)(b)))
#else
RL_INLINE rl_real rl_larger(rl_real a, rl_real b) { return rl_where(rl_less(b, a), a, b); }
#define rl_product(a, b) (((a) & 0xFFFFFFFFu) * ((b) & 0xFFFFFFFFu))
#endif

RL_INLINE rl_real rl_root(rl_real a) {
    RL_EACH_LANE rl_each_real(a)[lane] = sqrt(rl_each_real(a)[lane]);
    return a;
}

RL_INLINE rl_word rl_whole_part(rl_real a) {
    rl_word whole = {0};
    RL_EACH_LANE rl_each_word(whole)[lane] = (uint64_t)(int64_t)rl_each_real(a)[lane];
    return whole;
}

RL_INLINE uint32_t rl_sign_bits(rl_word a) {
    uint32_t bits = 0;
    RL_EACH_LANE bits |= (uint32_t)(rl_each_word(a)[lane] >> 63) << lane;
    return bits;
}
#endif
#endif

#endif
