/*
 * The innermost copy loops, built once for each instruction set and chosen at run time.
 *
 * They write the bytes of the rows and no others. They may read the gaps between source rows that
 * are at most 8 bytes apart, but nothing before the first row or after the last.
 */
#ifndef XCOPY_COMMON_HOST_ISA_H
#define XCOPY_COMMON_HOST_ISA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How a copy should treat the caches. */
enum xc_cache_flags {
    XC_CACHE_PREFETCH = 1 << 0, /* the rows are probably not there */
    XC_CACHE_STREAM = 1 << 1,   /* write past them; xc_stream_fence() must follow */
};

typedef struct xc_offsets {
    uint64_t dst, src;
} xc_offsets;

typedef struct xc_rows {
    uint8_t *dst;
    const uint8_t *src;
    ptrdiff_t dst_pitch, src_pitch; /* the source's may be 0 or negative, to repeat or mirror */
    size_t width, count;            /* each at least 1 */
    uint32_t cache;                 /* xc_cache_flags */
} xc_rows;

typedef struct xc_isa {
    const char *name;
    void (*copy_rows)(const xc_rows *rows);
    /* Row i lies at `list[i]`. The pitches only hint at how the offsets are aligned. */
    void (*copy_listed)(const xc_rows *rows, const xc_offsets *list);
} xc_isa;

typedef enum xc_isa_level {
    XC_ISA_PORTABLE,
    XC_ISA_AVX2,
    XC_ISA_AVX512,
} xc_isa_level;

extern const xc_isa xc_isa_portable, xc_isa_avx2, xc_isa_avx512;

/* The best loops that this processor can run, up to `cap`. */
const xc_isa *xc_isa_best(xc_isa_level cap);

/* Orders this thread's streaming stores before its later ones. */
void xc_stream_fence(void);

#endif
