#include "context.h"

#include <stdlib.h>

#include "error.h"
#include "object.h"
#include "queue.h"
#include "threads.h"

static void context_free(xcopy_context *ctx)
{
    xc_threads_destroy(ctx->threads);
    pthread_mutex_destroy(&ctx->map_lock);
    pthread_mutex_destroy(&ctx->retiring_lock);
    pthread_mutex_destroy(&ctx->spare_lock);
    free(ctx);
}

xcopy_status xcopy_open(const xcopy_open_params *params, xcopy_context **ctx)
{
    xcopy_open_params p = {.size = sizeof p};
    if (!ctx)
        return xc_missing("ctx");
    if (params)
        XC_TRY(xc_sized_read(&p, sizeof p, params, "params"));
    XC_TRY(xc_flags_check(p.flags, 0, "flags"));

    xcopy_context *made = malloc(sizeof *made);
    if (!made)
        return xc_no_memory();
    *made = (xcopy_context){
        .refs = 1,
        .threads = xc_threads_create(),
        .spare_lock = PTHREAD_MUTEX_INITIALIZER,
        .retiring_lock = PTHREAD_MUTEX_INITIALIZER,
        .map_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
    };
    const xcopy_status status = made->threads ? xc_registry_open(made, &p) : xc_no_memory();
    if (status != XCOPY_OK) {
        context_free(made);
        return status;
    }
    *ctx = made;
    return XCOPY_OK;
}

void xc_context_retain(xcopy_context *ctx)
{
    atomic_fetch_add_explicit(&ctx->refs, 1, memory_order_relaxed);
}

void xcopy_close(xcopy_context *ctx)
{
    if (!ctx || atomic_fetch_sub_explicit(&ctx->refs, 1, memory_order_acq_rel) > 1)
        return;
    xc_objects_reap(ctx, true);
    xc_spare_queues_destroy(ctx);
    xc_registry_close(ctx);
    context_free(ctx);
}

xcopy_status xc_provider(xcopy_context *ctx, int device, xc_backend **provider)
{
    if (device < XCOPY_HOST)
        return xc_fail(XCOPY_ERR_INVALID, "device is %d: give a GPU's ordinal or XCOPY_HOST",
                       device);
    xc_backend *found = device == XCOPY_HOST ? ctx->host_provider : ctx->gpu_provider;
    if (!found)
        return xc_fail(XCOPY_ERR_UNAVAILABLE,
                       "no loaded backend provides %s memory and queues: see `xcopy info`",
                       device == XCOPY_HOST ? "host" : "GPU");
    XC_TRY(xc_backend_start(found));
    *provider = found;
    return XCOPY_OK;
}

int xcopy_device_count(xcopy_context *ctx)
{
    xc_backend *gpu;
    int count;
    if (!ctx || xc_provider(ctx, 0, &gpu) != XCOPY_OK)
        return 0;
    return gpu->device.device_count(gpu->state, &count) == XCOPY_OK ? count : 0;
}

xcopy_status xcopy_device_query(xcopy_context *ctx, int device, xcopy_device_info *info)
{
    if (!ctx)
        return xc_missing("ctx");
    if (device < 0)
        return xc_fail(XCOPY_ERR_INVALID, "device is %d: give a GPU's ordinal", device);
    xc_backend *gpu;
    xcopy_device_info found = {.size = sizeof found};
    XC_TRY(xc_provider(ctx, device, &gpu));
    XC_TRY(gpu->device.device_query(gpu->state, device, &found));
    return xc_sized_write(info, &found, sizeof found, "info");
}
