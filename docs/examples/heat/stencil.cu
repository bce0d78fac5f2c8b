#include "stencil.h"

/* A block for each row of cells. */
static __global__ void step(double *next, const double *now, size_t side)
{
    for (size_t x = 1 + threadIdx.x; x < side - 1; x += blockDim.x)
        stencil_cell(next, now, side, x, 1 + blockIdx.x, 1 + blockIdx.y);
}

const char *stencil_launch(double *next, const double *now, size_t side, void *stream)
{
    const unsigned inner = (unsigned)side - 2;
    step<<<dim3(inner, inner), 128, 0, (cudaStream_t)stream>>>(next, now, side);
    const cudaError_t error = cudaGetLastError();
    return error == cudaSuccess ? NULL : cudaGetErrorString(error);
}
