/* The kernels of the gpu-issued workloads. Array 0 is the destination and array 1 the source. */
#include <xcopy/device.cuh>

/* Random blocks: each warp fetches its share of them, and waits for each before the next. */
extern "C" __global__ void __launch_bounds__(256)
    bench_issue(xcopy_handle handle, const int *src, const int *dst, unsigned count)
{
    auto channel = xcopy_channel_open<XCOPY_WARP>(handle);
    const unsigned warps = gridDim.x * blockDim.x / 32;
    for (unsigned i = (blockIdx.x * blockDim.x + threadIdx.x) / 32; i < count; i += warps) {
        xcopy_channel_copy(channel, xcopy_element_at(handle, 0, dst[i]),
                           xcopy_element_at(handle, 1, src[i]));
        if (xcopy_channel_wait(channel, xcopy_channel_commit(channel)) != XCOPY_OK)
            return;
    }
}

/* The peer's kernel, which can only tell the host what it needs and end. */
extern "C" __global__ void bench_ask(int *wanted, const int *src, const int *dst, unsigned i)
{
    wanted[0] = src[i];
    wanted[1] = dst[i];
}
