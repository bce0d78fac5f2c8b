#include "common/host/run.h"

#include <string.h>

#include "common/host/array.h"
#include "common/lists.h"

/* In units of xc_host_cost(). */
#define ALONE_COST (UINT64_C(1280) << 10) /* less fits one core's cache, and is not shared */
#define THREAD_COST (UINT64_C(256) << 10) /* the least work that pays for waking a thread */
#define TASK_COST (UINT64_C(64) << 10)    /* the smallest task */
#define TASK_COST_MAX (UINT64_C(1) << 20) /* the largest, so that all threads end together */
#define PREFETCH_COST (UINT64_C(4) << 20) /* from here on, rows are unlikely to be in cache */

#define AUTO_THREADS 16 /* more only compete for the same memory channels */
#define CACHE_LINE 64

typedef struct job {
    const xcopy_request *request;
    xc_host_copier copier;
    xc_split split;     /* of a DMA request, a gather or a scatter */
    xc_chunks *walkers; /* of a batch of boxes: one for each worker */
    uint64_t fault;
} job;

uint32_t xc_host_threads(const xcopy_host *host, uint64_t option)
{
    return (uint32_t)(option ? xc_min(option, XC_MAX_THREADS)
                             : xc_min(xc_max(host->cpus, 1), AUTO_THREADS));
}

static bool is_foreign(const xcopy_array_view *array)
{
    return array && array->place.device == XCOPY_HOST &&
           strcmp(array->maker, XC_HOST_ARRAY_MAKER) != 0;
}

const char *xc_host_check_arrays(const xcopy_request *request)
{
    if (request->src.kind != XCOPY_KIND_ARRAY && request->dst.kind != XCOPY_KIND_ARRAY)
        return NULL;
    /* One backend makes all the host arrays of a context, so the first speaks for the rest. */
    bool foreign;
    if (request->op == XCOPY_OP_MEMCPY3D)
        foreign = is_foreign(request->memcpy3d.boxes->src.array) ||
                  is_foreign(request->memcpy3d.boxes->dst.array);
    else if (request->op == XCOPY_OP_ARRAY_MAP)
        foreign = is_foreign(request->array_map.mappings->array);
    else
        foreign = is_foreign(request->gather_scatter.images->array);
    return foreign ? "the host array was not made by the cpu backend" : NULL;
}

/* The bytes between one run and the next that come into the cache with them. */
static uint64_t gap_cost(const xcopy_request *request)
{
    if (request->op != XCOPY_OP_MEMCPY3D)
        return CACHE_LINE;
    const xcopy_box *box = request->memcpy3d.boxes;
    const uint64_t pitch = xc_max(box->src.row_pitch, box->dst.row_pitch);
    /* Rows on different pages also miss in the TLB. */
    if (pitch >= 4096)
        return UINT64_C(4) * CACHE_LINE;
    return pitch > box->width ? xc_min(pitch - box->width, CACHE_LINE) : CACHE_LINE;
}

uint64_t xc_host_cost(const xcopy_request *request)
{
    return request->bytes + request->count * gap_cost(request);
}

uint32_t xc_host_useful_threads(const xc_host_engine *engine, uint64_t cost)
{
    return cost < ALONE_COST ? 1 : (uint32_t)xc_min(engine->threads, cost / THREAD_COST);
}

xc_host_copier xc_host_copier_for(const xc_host_engine *engine, const xcopy_request *request)
{
    const uint64_t cost = xc_host_cost(request);
    xc_host_copier copier = {.isa = engine->isa};
    if (request->bytes >= engine->stream_bytes)
        copier.cache |= XC_CACHE_STREAM;
    /* Rows that share cache lines are a plain stream, which the processor prefetches itself. */
    if (cost >= PREFETCH_COST && cost >= request->count * CACHE_LINE)
        copier.cache |= XC_CACHE_PREFETCH;
    return copier;
}

static void copy_boxes(const job *j, const xcopy_memcpy3d_work *work)
{
    for (size_t i = 0; i < work->count; i++)
        xc_host_copy_box(&j->copier, &work->boxes[i]);
}

static void copy_part(job *j, const xc_part *part)
{
    uint64_t fault = 0;
    if (j->request->op == XCOPY_OP_DMA)
        xc_host_copy_blocks(&j->copier, &j->request->dma, part, &fault);
    else
        xc_host_copy_tiles(&j->copier, &j->request->gather_scatter, part, &fault);
    if (fault)
        __atomic_store_n(&j->fault, fault, __ATOMIC_RELAXED);
}

static void run_task(void *arg, uint64_t task, uint32_t worker)
{
    job *j = arg;
    if (j->walkers) {
        xcopy_box part;
        const xcopy_memcpy3d_work chunk = xc_chunks_at(&j->walkers[worker], task, &part);
        copy_boxes(j, &chunk);
    } else {
        const xc_part part = xc_split_part(&j->split, task);
        copy_part(j, &part);
    }
    if (j->copier.cache & XC_CACHE_STREAM)
        xc_stream_fence();
}

static void run_tasks(const xcopy_host *host, job *j, uint64_t tasks, uint32_t threads)
{
    if (threads > 1 && tasks > 1) {
        host->parallel(host, tasks, threads, run_task, j);
        return;
    }
    for (uint64_t task = 0; task < tasks; task++)
        run_task(j, task, 0);
}

/* The live part of a request that has lists. Its height or depth may be 0. */
static xc_part live_grid(const xcopy_request *request, uint64_t *fault)
{
    if (request->op == XCOPY_OP_DMA) {
        const xcopy_dma_work *work = &request->dma;
        return (xc_part){.width = work->length,
                         .height = xc_live_count(&work->live_count, work->count, fault),
                         .depth = work->layers};
    }
    const xcopy_tile_work *work = &request->gather_scatter;
    return (xc_part){.width = work->tile_width,
                     .height = work->tile_height,
                     .depth = xc_live_count(&work->live_count, work->count, fault)};
}

static void run_whole(job *j)
{
    if (j->request->op == XCOPY_OP_MEMCPY3D) {
        copy_boxes(j, &j->request->memcpy3d);
        return;
    }
    const xc_part grid = live_grid(j->request, &j->fault);
    if (grid.height && grid.depth)
        copy_part(j, &grid);
}

static void run_split(const xc_host_engine *engine, job *j, uint64_t cost)
{
    const xcopy_request *request = j->request;
    const uint32_t threads = xc_host_useful_threads(engine, cost);
    const uint64_t share = xc_min(xc_max(cost / threads / 8, TASK_COST), TASK_COST_MAX);
    const uint64_t limit = xc_divide_up(request->bytes, xc_max(cost / share, 1));

    if (request->op == XCOPY_OP_MEMCPY3D) {
        xc_chunks walkers[XC_MAX_THREADS];
        walkers[0] = xc_chunks_start(&request->memcpy3d, limit);
        for (uint32_t i = 1; i < threads; i++)
            walkers[i] = walkers[0];
        j->walkers = walkers;
        run_tasks(engine->host, j, xc_chunks_count(walkers[0]), threads);
        j->walkers = NULL;
        return;
    }
    const xc_part grid = live_grid(request, &j->fault);
    if (!grid.height || !grid.depth)
        return;
    const uint64_t cell = request->op == XCOPY_OP_DMA ? 1 : request->gather_scatter.pixel_size;
    j->split = xc_split_grid(grid.width, grid.height, grid.depth, limit / cell);
    run_tasks(engine->host, j, j->split.count, threads);
}

uint64_t xc_host_run(const xc_host_engine *engine, const xcopy_request *request)
{
    const uint64_t cost = xc_host_cost(request);
    job j = {.request = request, .copier = xc_host_copier_for(engine, request)};
    if (cost < ALONE_COST && !j.copier.cache)
        run_whole(&j);
    else
        run_split(engine, &j, cost);
    return j.fault;
}
