/*
 * A moving window. A volume of 4096 x 2048 x 2048 floats would take 64 GiB. A window slides along
 * all of its x axis, committing the slab that it enters and evicting the one that it leaves, so
 * the volume never holds more than 256 MiB.
 */
#include "example.h"

enum {
    WIDTH = 4096,
    SIDE = 2048,

    SLAB = 128,   /* how far the window moves */
    SLABS = 8,    /* in the window */
    ACROSS = 256, /* its height and depth */
    CORNER = 896,
    SLAB_CELLS = SLAB * ACROSS * ACROSS,

    BUDGET = 256 << 20,
};

typedef struct volume {
    const machine *m;
    xcopy_array *array;
    xcopy_pool *pool;
    xcopy_buffer *host; /* one slab */
} volume;

static xcopy_region slab_region(uint32_t slab)
{
    return (xcopy_region){.x = slab * SLAB,
                          .y = CORNER,
                          .z = CORNER,
                          .width = SLAB,
                          .height = ACROSS,
                          .depth = ACROSS};
}

static float value_of(uint32_t slab, uint32_t cell)
{
    return (float)(1 + (cell + slab * 7919) % 1000003);
}

static void transfer(const volume *v, uint32_t slab, bool write)
{
    const xcopy_side host = {.buffer = v->host};
    const xcopy_side array = {
        .array = v->array, .x = sizeof(float) * SLAB * slab, .y = CORNER, .z = CORNER};
    check(xcopy_memcpy3d(
        v->m->ctx,
        xcopy_memcpy3d_params(.src = write ? host : array, .dst = write ? array : host,
                              .width = sizeof(float) * SLAB, .height = ACROSS, .depth = ACROSS),
        v->m->queue));
    check(xcopy_queue_wait(v->m->queue));
}

static void write_slab(const volume *v, uint32_t slab)
{
    float *cells = xcopy_buffer_ptr(v->host);
    for (uint32_t i = 0; i < SLAB_CELLS; i++)
        cells[i] = value_of(slab, i);
    transfer(v, slab, true);
}

static uint64_t check_slab(const volume *v, uint32_t slab, bool written)
{
    transfer(v, slab, false);
    const float *cells = xcopy_buffer_ptr(v->host);
    uint64_t wrong = 0;
    for (uint32_t i = 0; i < SLAB_CELLS; i++)
        wrong += cells[i] != (written ? value_of(slab, i) : 0);
    return wrong;
}

/* Moves the window on so that it ends with `slab`. */
static uint64_t advance(const volume *v, uint32_t slab)
{
    uint64_t wrong = 0;
    if (slab >= SLABS) {
        const xcopy_region behind = slab_region(slab - SLABS);
        wrong += check_slab(v, slab - SLABS, true);
        check(xcopy_array_evict(v->array, &behind, v->m->queue));
        wrong += check_slab(v, slab - SLABS, false);
    }
    const xcopy_region ahead = slab_region(slab);
    check(xcopy_array_commit(v->array, &ahead, v->pool, v->m->queue));
    wrong += check_slab(v, slab, false); /* these are the evicted tiles, cleared */
    write_slab(v, slab);
    return wrong;
}

int main(void)
{
    machine m = machine_open();
    printf("sparse_window: a 64 GiB volume in %d MiB, on %s\n", BUDGET >> 20, m.info.name);

    volume v = {.m = &m, .host = allocate(&m, m.far, sizeof(float) * SLAB_CELLS)};
    check(xcopy_array_create(m.ctx,
                             xcopy_array_params(.width = WIDTH, .height = SIDE, .depth = SIDE,
                                                .format = XCOPY_FORMAT_F32, .device = m.device,
                                                .flags = XCOPY_ARRAY_SPARSE),
                             &v.array));
    check(xcopy_pool_create(
        m.ctx, xcopy_pool_params(.bytes = BUDGET, .device = m.device, .flags = XCOPY_POOL_GROWING),
        &v.pool));

    uint64_t wrong = 0;
    for (uint32_t slab = 0; slab < WIDTH / SLAB; slab++)
        wrong += advance(&v, slab);

    uint64_t mapped = 0, total = 0;
    xcopy_pool_info held = {.size = sizeof held};
    const xcopy_region all = {.width = WIDTH, .height = SIDE, .depth = SIDE};
    check(xcopy_array_residency(v.array, &all, &mapped, &total));
    check(xcopy_pool_query(v.pool, &held));
    printf("%llu of %llu tiles are mapped, and the pool grew to %llu MiB\n",
           (unsigned long long)mapped, (unsigned long long)total,
           (unsigned long long)held.bytes >> 20);

    const int status = report(&m, wrong, "cells that the window read");
    check(xcopy_array_release(v.array, m.queue));
    check(xcopy_pool_release(v.pool, m.queue));
    check(xcopy_buffer_release(v.host, m.queue));
    machine_close(&m);
    return status;
}
