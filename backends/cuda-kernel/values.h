/* Copies the values of a host list to where a kernel gets them. The GPU idles meanwhile. */
#ifndef XCOPY_CUDA_KERNEL_VALUES_H
#define XCOPY_CUDA_KERNEL_VALUES_H

#include <xcopy/backend.h>

typedef struct xc_values {
    void *dst;
    const void *src;
    uint64_t count;
    uint32_t dst_width, src_width; /* the same, or 4 and 8 */
    bool streamed;                 /* past the CPU's caches, out of which a GPU reads slowly */
} xc_values;

void xc_values_copy(const xcopy_host *host, xc_values values);

#endif
