/* One step of the heat equation on a cube of `side` cells, whose outermost layer is only read. */
#ifndef HEAT_STENCIL_H
#define HEAT_STENCIL_H

#include <stddef.h>

#ifdef __CUDACC__
#define STENCIL_INLINE static __device__ inline
extern "C"
#else
#define STENCIL_INLINE static inline
#endif

    /* Launches the step on a CUDA stream. Returns NULL, or what went wrong. */
    const char *
    stencil_launch(double *next, const double *now, size_t side, void *stream);

STENCIL_INLINE void stencil_cell(double *next, const double *now, size_t side, size_t x, size_t y,
                                 size_t z)
{
    const size_t plane = side * side, i = z * plane + y * side + x;
    const double around =
        now[i - 1] + now[i + 1] + now[i - side] + now[i + side] + now[i - plane] + now[i + plane];
    next[i] = 0.25 * now[i] + 0.125 * around;
}

#endif
