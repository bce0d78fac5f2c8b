#include "common/host/isa.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

const xc_isa *xc_isa_best(xc_isa_level cap)
{
#ifdef XC_HAVE_X86
    __builtin_cpu_init();
    /* Asking for VBMI also leaves out the processors that slow their clock for 512-bit moves. */
    if (cap >= XC_ISA_AVX512 && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vbmi"))
        return &xc_isa_avx512;
    if (cap >= XC_ISA_AVX2 && __builtin_cpu_supports("avx2"))
        return &xc_isa_avx2;
#else
    (void)cap;
#endif
    return &xc_isa_portable;
}

void xc_stream_fence(void)
{
#ifdef __SSE2__
    _mm_sfence();
#endif
}
