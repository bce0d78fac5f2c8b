// CUB's batched copy. It needs the CUDA runtime and libstdc++, so it is a module of its own.
#include <cub/device/device_memcpy.cuh>

// With no `temp`, only sets `temp_bytes`. Returns NULL, or what went wrong.
extern "C" __attribute__((visibility("default"))) const char *
bench_cub_batched(void *temp, size_t *temp_bytes, void **srcs, void **dsts, uint32_t *sizes,
                  uint32_t count, void *stream)
{
    const cudaError_t error = cub::DeviceMemcpy::Batched(temp, *temp_bytes, srcs, dsts, sizes,
                                                         count, static_cast<cudaStream_t>(stream));
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
