/* gpu.h in a build without CUDA. */
#include "gpu.h"

static xcopy_status absent(void)
{
    return xcopy_error_set(XCOPY_ERR_UNAVAILABLE, "this program was built without CUDA");
}

xcopy_status cf_gpu_open(int device, bool primary, uint64_t bytes, cf_gpu *gpu)
{
    (void)device, (void)primary, (void)bytes, (void)gpu;
    return absent();
}

void cf_gpu_close(const cf_gpu *gpu)
{
    (void)gpu;
}

xcopy_status cf_gpu_push(void *context)
{
    (void)context;
    return absent();
}

void cf_gpu_pop(void)
{
}

xcopy_status cf_gpu_transfer(cf_stream lane, const xcopy_array_info *array, const cf_transfer *box)
{
    (void)lane, (void)array, (void)box;
    return absent();
}

xcopy_status cf_gpu_copy(cf_stream lane, void *dst, const void *src, uint64_t bytes)
{
    (void)lane, (void)dst, (void)src, (void)bytes;
    return absent();
}

xcopy_status cf_gpu_call(cf_stream lane, void (*fn)(void *arg), void *arg)
{
    (void)lane, (void)fn, (void)arg;
    return absent();
}

xcopy_status cf_gpu_wait(cf_stream lane)
{
    (void)lane;
    return absent();
}

xcopy_status cf_graph_begin(cf_stream lane)
{
    (void)lane;
    return absent();
}

xcopy_status cf_graph_end(cf_stream lane, void **graph)
{
    (void)lane, (void)graph;
    return absent();
}

xcopy_status cf_graph_launch(cf_stream lane, void *graph)
{
    (void)lane, (void)graph;
    return absent();
}

void cf_graph_release(void *graph)
{
    (void)graph;
}
