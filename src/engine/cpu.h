/* Which vector instructions both the processor and the operating system support. */
#ifndef PYRLTAB_CPU_H
#define PYRLTAB_CPU_H

#if !(defined(__x86_64__) || defined(_M_X64))
static int rl_has_avx2(void) { return 0; }
static int rl_has_avx512(void) { return 0; }
#else

#ifdef _MSC_VER
#include <intrin.h>
#define rl_cpuid(leaf, out) __cpuidex((int *)(out), leaf, 0)
static unsigned rl_saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
#define rl_cpuid(leaf, out) __cpuid_count(leaf, 0, (out)[0], (out)[1], (out)[2], (out)[3])
static unsigned rl_saved_registers(void) {
    unsigned low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

/* `features` are bits of EBX in leaf 7; `registers` are bits of XCR0, which the system sets. */
static int rl_supports(unsigned features, unsigned registers) {
    const unsigned fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28;
    unsigned out[4];
    rl_cpuid(0, out);
    if (out[0] < 7) return 0;
    rl_cpuid(1, out);
    if ((out[2] & fma_osxsave_avx) != fma_osxsave_avx) return 0;
    if ((rl_saved_registers() & registers) != registers) return 0;
    rl_cpuid(7, out);
    return (out[1] & features) == features;
}

/* BMI1, AVX2 and BMI2; then AVX-512 F, DQ, CD, BW and VL. */
static int rl_has_avx2(void) { return rl_supports(1u << 3 | 1u << 5 | 1u << 8, 0x06); }
static int rl_has_avx512(void) {
    return rl_has_avx2() && rl_supports(1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31, 0xE6);
}

#endif
#endif
