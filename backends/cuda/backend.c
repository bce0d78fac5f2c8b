/* The cuda backend: GPU memory, arrays, streams and events. It moves no bytes. */
#include <stdio.h>
#include <stdlib.h>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define HAVE_NVTX
#endif

#include "internal.h"

enum {
    OPTION_PEER_ACCESS,
    OPTION_COUNT
};
enum {
    PEER_AUTO,
    PEER_OFF
};

static const xcopy_option options[OPTION_COUNT] = {
    [OPTION_PEER_ACCESS] = {"peer_access", XCOPY_OPTION_CHOICE, "auto", "auto, off"},
};

static xcopy_status start(const xcopy_host *host, const xcopy_option_value *values, void **state)
{
    XC_TRY(xc_driver_load(host->fail));
    XC_TRY(xc_process_watch(host->fail));

    xc_cuda *cuda = malloc(sizeof *cuda);
    if (!cuda)
        return host->fail(XCOPY_ERR_NO_MEMORY, "out of host memory");
    *cuda = (xc_cuda){
        .host = host,
        .fail = host->fail,
        .peer_access = values[OPTION_PEER_ACCESS].number == PEER_AUTO,
        /* Room for two of the largest tables, each with its twin on the device. */
        .tables = {.lock = PTHREAD_MUTEX_INITIALIZER, .budget = 4 * host->table_limit},
        .bounce = {.lock = PTHREAD_MUTEX_INITIALIZER, .budget = host->bounce_limit},
        .ordered = {.lock = PTHREAD_MUTEX_INITIALIZER, .budget = host->ordered_limit},
    };
    *state = cuda;
    return XCOPY_OK;
}

static void stop(void *state)
{
    xc_cuda *cuda = state;
    /* After a fork, another thread may have left the lists half changed. */
    if (!xc_forked) {
        xc_scratch_destroy(&cuda->tables);
        xc_scratch_destroy(&cuda->bounce);
        xc_scratch_destroy(&cuda->ordered);
        xc_graph_sweep();
        if (cuda->has_set_aside)
            xc_reclaim(cuda, false);
    }
    free(cuda);
}

static xcopy_status probe(void *state, char *line, size_t capacity)
{
    const xc_cuda *cuda = state;
    int gpus;
    XC_TRY(xc_process_init(cuda, &gpus));
    snprintf(line, capacity, "CUDA %d.%d driver, %d GPU%s, peer access %s", xc_cu.version / 1000,
             xc_cu.version % 1000 / 10, gpus, gpus == 1 ? "" : "s",
             cuda->peer_access ? "where it works" : "off");
    return XCOPY_OK;
}

#ifdef HAVE_NVTX
static void find_profiler(void)
{
    nvtxInitialize(NULL);
}

/* NVTX would start itself on first use, but reads its table unguarded while it does. */
static void range_push(const char *label)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_profiler);
    nvtxRangePushA(label);
}

static void range_pop(void)
{
    nvtxRangePop();
}
#endif

static const xcopy_device_table device = {
    .size = sizeof device,
    .kinds = 1 << XCOPY_KIND_PINNED | 1 << XCOPY_KIND_DEVICE | 1 << XCOPY_KIND_ARRAY,
    .buffer_create = xc_buffer_create,
    .buffer_destroy = xc_buffer_destroy,
    .buffer_export = xc_buffer_export,
    .buffer_import = xc_buffer_import,
    .array_create = xc_array_create,
    .array_destroy = xc_array_destroy,
    .pool_create = xc_pool_create,
    .pool_destroy = xc_pool_destroy,
    .device_count = xc_device_count,
    .device_query = xc_device_query,
    .buffer_register = xc_buffer_register,
    .array_wrap = xc_array_wrap,
    .lookup = xc_lookup,
    .reach = xc_device_reach,
    .drain = xc_device_drain,
    .queue_create = xc_cuda_queue_create,
    .queue_destroy = xc_cuda_queue_destroy,
    .enter = xc_cuda_queue_enter,
    .leave = xc_cuda_queue_leave,
    .wait = xc_cuda_queue_wait,
    .status_word = xc_status_word,
    .scratch = xc_scratch_take,
    .event_record = xc_event_record,
    .event_follow = xc_event_follow,
    .event_wait = xc_event_wait,
    .event_destroy = xc_event_destroy,
    .defer = xc_cuda_queue_defer,
    .retire = xc_retire,
    .reclaim = xc_reclaim,
    .queue_busy = xc_cuda_queue_busy,
#ifdef HAVE_NVTX
    .range_push = range_push,
    .range_pop = range_pop,
#endif
};

const xcopy_backend *xcopy_backend_entry(void)
{
    static const xcopy_backend backend = {
        XCOPY_BACKEND_HEAD("cuda"),
        .options = options,
        .option_count = OPTION_COUNT,
        .start = start,
        .stop = stop,
        .probe = probe,
        .device = &device,
    };
    return &backend;
}
