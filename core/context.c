#include "context.h"

#include <stdlib.h>

#include "error.h"
#include "object.h"
#include "queue.h"
#include "threads.h"

/* Every context, so that a forked child can take over the locks of threads that it has lost. */
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static xcopy_context *contexts;

static void contexts_hold(void)
{
    pthread_mutex_lock(&contexts_lock);
}

static void contexts_release(void)
{
    pthread_mutex_unlock(&contexts_lock);
}

static void locks_reset(xcopy_context *ctx)
{
    ctx->spare_lock = ctx->retiring_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ctx->map_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void contexts_take_over(void)
{
    for (xcopy_context *ctx = contexts; ctx; ctx = ctx->next) {
        if (pthread_mutex_trylock(&ctx->retiring_lock) == 0)
            pthread_mutex_unlock(&ctx->retiring_lock);
        else
            ctx->retiring = NULL; /* some on the list may be destroyed already */
        locks_reset(ctx);
        if (ctx->threads)
            xc_threads_reset(ctx->threads);
    }
    contexts_release();
}

__attribute__((constructor)) static void contexts_watch_forks(void)
{
    pthread_atfork(contexts_hold, contexts_release, contexts_take_over);
}

static void context_free(xcopy_context *ctx)
{
    contexts_hold();
    xcopy_context **link = &contexts;
    while (*link != ctx)
        link = &(*link)->next;
    *link = ctx->next;
    contexts_release();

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
    *made = (xcopy_context){.refs = 1, .threads = xc_threads_create(), .cpus = xc_cpu_count()};
    locks_reset(made);
    contexts_hold();
    made->next = contexts;
    contexts = made;
    contexts_release();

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
